import { createHash } from 'node:crypto';
import { HttpStatus } from '@nestjs/common';
import type { EntityManager } from 'typeorm';
import { isDuplicate } from '../../database/is-duplicate.js';
import { ProblemException } from '../../http/problem.js';
import { ReceiptEntity } from './receipt.entity.js';
import type { Item } from './sale.js';

/** Who asks, and under which `Idempotency-Key`, if any. */
export interface Sender {
  client: string;
  key: string | undefined;
}

/** What a key was used for. A repeat must ask for the same. */
type Purpose = Item & { basket?: string };

/**
 * Both routes keep their receipts in one table, so a key that was used on one is refused on the
 * other. No single deduction is for product 0, so release 1 refuses a basket's key too.
 */
export function purposeOfBasket(items: Item[]): Purpose {
  const lines = items.map(({ productId, quantity }) => `${productId}x${quantity}`).toSorted();
  return {
    productId: '0',
    quantity: 0,
    basket: createHash('sha256').update(lines.join()).digest('base64url'),
  };
}

/**
 * Runs `deduct` once for a client's key, and gives every repeat the same outcome.
 *
 * The receipt goes in first, and commits with the sale or not at all. A repeat that arrives
 * meanwhile waits on its primary key; it then reads the outcome or, after a rollback, takes over.
 */
export async function onlyOnce<Outcome extends object>(
  manager: EntityManager,
  { client, key }: Sender,
  purpose: Purpose,
  deduct: () => Promise<Outcome>,
): Promise<Outcome> {
  if (key === undefined) return deduct();
  const { productId, quantity, basket } = purpose;
  const id = { client, key: storedForm(key) };
  try {
    await manager.insert(ReceiptEntity, { ...id, productId, quantity });
  } catch (error) {
    if (!isDuplicate(error)) throw error;
    const first = await manager.findOneByOrFail(ReceiptEntity, id);
    if (isFor(purpose, first)) return first.outcome as Outcome;
    const detail =
      'This Idempotency-Key was already used for other products or quantities, or on the other route for deductions.';
    throw new ProblemException(HttpStatus.UNPROCESSABLE_ENTITY, 'idempotency-key-reused', detail);
  }
  const old = await receiptUnderTrimmedKey(manager, client, key);
  const outcome = old && isFor(purpose, old) ? (old.outcome as Outcome) : await deduct();
  await manager.update(ReceiptEntity, id, { outcome: { ...outcome, basket, isKeyExact: true } });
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
async function receiptUnderTrimmedKey(
  manager: EntityManager,
  client: string,
  key: string,
): Promise<ReceiptEntity | undefined> {
  if (key === key.trim()) return undefined;
  const old = await manager.findOneBy(ReceiptEntity, { client, key: key.trim() });
  return old && !old.outcome.isKeyExact ? old : undefined;
}

function isFor({ productId, quantity, basket }: Purpose, receipt: ReceiptEntity): boolean {
  return (
    receipt.productId === productId &&
    receipt.quantity === quantity &&
    receipt.outcome.basket === basket
  );
}
