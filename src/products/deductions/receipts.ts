import { HttpStatus } from '@nestjs/common';
import type { EntityManager } from 'typeorm';
import { isDuplicate } from '../../database/is-duplicate.js';
import { ProblemException } from '../../http/problem.js';
import { ReceiptEntity, type Outcome } from './receipt.entity.js';

type Request = Omit<ReceiptEntity, 'outcome'>;

/**
 * Runs `deduct` once for a client's key, and gives every repeat the same outcome.
 *
 * The receipt goes in first, and commits with the sale or not at all. A repeat that arrives
 * meanwhile waits on its primary key; it then reads the outcome or, after a rollback, takes over.
 */
export async function onlyOnce(
  manager: EntityManager,
  request: Request,
  deduct: () => Promise<Outcome>,
): Promise<Outcome> {
  const id = { client: request.client, key: storedForm(request.key) };
  try {
    await manager.insert(ReceiptEntity, { ...request, ...id });
  } catch (error) {
    if (!isDuplicate(error)) throw error;
    const first = await manager.findOneByOrFail(ReceiptEntity, id);
    if (isSameDeduction(first, request)) return first.outcome;
    const detail = 'This Idempotency-Key was already used for another product or quantity.';
    throw new ProblemException(HttpStatus.UNPROCESSABLE_ENTITY, 'idempotency-key-reused', detail);
  }
  const outcome = (await outcomeUnderTrimmedKey(manager, request)) ?? (await deduct());
  await manager.update(ReceiptEntity, id, { outcome: { ...outcome, isKeyExact: true } });
  return outcome;
}

/**
 * The column's collation ignores trailing spaces, so `a` and `a ` would be one key. The last space
 * is stored as a symbol that no key can hold, since keys are ASCII.
 */
function storedForm(key: string): string {
  return key.replace(/ $/, '␠');
}

/** Release 1 dropped the spaces around a key. A retry of a sale that it made must not sell again. */
async function outcomeUnderTrimmedKey(
  manager: EntityManager,
  request: Request,
): Promise<Outcome | undefined> {
  const key = request.key.trim();
  if (key === request.key) return undefined;
  const old = await manager.findOneBy(ReceiptEntity, { client: request.client, key });
  return old && !old.outcome.isKeyExact && isSameDeduction(old, request) ? old.outcome : undefined;
}

function isSameDeduction(a: Request, b: Request): boolean {
  return a.productId === b.productId && a.quantity === b.quantity;
}
