import { createHash } from 'node:crypto';
import { HttpStatus } from '@nestjs/common';
import { handleWhen, retry } from 'cockatiel';
import type { EntityManager } from 'typeorm';
import { isDuplicate } from '../is-duplicate.js';
import { ProblemException } from '../../http/problem.js';
import { hasCode } from '../../../lib/stores/database/errors.js';
import type { Transactions } from '../../../lib/index.js';
import type { ReceiptEntity } from './receipt.entity.js';
import type { Item } from './sale.js';

/** Who asks, and under which `Idempotency-Key`, if any. */
export interface Sender {
  client: string;
  key: string | undefined;
}

/** What a key was used for. A repeat must ask for the same. */
type Purpose = Item & { basket?: string };

const SELECT = `SELECT client, idempotency_key AS \`key\`, CAST(product_id AS CHAR) AS productId,
  quantity, CAST(outcome AS CHAR) AS outcome
  FROM deduction_receipts WHERE (client, idempotency_key) IN (?)`;
const INSERT =
  'INSERT INTO deduction_receipts (client, idempotency_key, product_id, quantity, outcome) VALUES ?';

/** Runs a sale again if another request stored its key first. It then finds that receipt. */
export const againIfKeyTaken = retry(handleWhen(isDuplicate), { maxAttempts: 2 });

/**
 * Both routes keep their receipts in one table, so a key that was used on one is refused on the
 * other. A basket's receipt names product 0, which no single deduction is for.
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
 * The receipts of one transaction. They make a sale happen once for a client's key, and give every
 * repeat the same outcome. A receipt commits with its sale, or not at all.
 *
 * Two requests that use one key for different products may both find no receipt. The table's
 * primary key decides between them:
 *
 *     A   no receipt   sells   saves, commits
 *     B   no receipt                            sells   cannot save, rolls back   finds A's receipt
 */
export class Receipts {
  private readonly added: ReceiptEntity[] = [];

  private constructor(
    private readonly manager: EntityManager,
    private readonly known: Map<string, ReceiptEntity>,
  ) {}

  /** Lock the products first. A request for the same ones has then committed its receipt, or none. */
  static async of(manager: EntityManager, senders: Sender[]): Promise<Receipts> {
    const ids = senders.flatMap(({ client, key }) =>
      key === undefined ? [] : [...new Set([storedForm(key), key.trim()])].map((k) => [client, k]),
    );
    const rows: (Omit<ReceiptEntity, 'outcome'> & { outcome: string })[] =
      ids.length > 0 ? await manager.query(SELECT, [ids]) : [];
    const receipts = rows.map((row): ReceiptEntity => ({
      ...row,
      outcome: JSON.parse(row.outcome),
    }));
    return new Receipts(manager, new Map(receipts.map((one) => [idOf(one.client, one.key), one])));
  }

  /** The outcome of the first request with this key, if there was one. Throws if it asked for something else. */
  firstOutcome<Outcome>({ client, key }: Sender, purpose: Purpose): Outcome | undefined {
    if (key === undefined) return undefined;
    const first = this.known.get(idOf(client, storedForm(key)));
    if (first && !isFor(purpose, first)) throw keyReused();
    // An older receipt has its key without the spaces around it. Its retry must not sell again.
    const old = this.known.get(idOf(client, key.trim()));
    const isRetryOfOld = old && !old.outcome.isKeyExact && isFor(purpose, old);
    return (first ?? (isRetryOfOld ? old : undefined))?.outcome as Outcome | undefined;
  }

  add({ client, key }: Sender, { productId, quantity, basket }: Purpose, outcome: object): void {
    if (key === undefined) return;
    const noted = { ...outcome, basket, isKeyExact: true } as const;
    const receipt = { client, key: storedForm(key), productId, quantity, outcome: noted };
    this.known.set(idOf(client, receipt.key), receipt);
    this.added.push(receipt);
  }

  /** Fails if another transaction has stored one of the keys, or holds it for too long. */
  async save(): Promise<void> {
    if (this.added.length === 0) return;
    const rows = this.added.map(({ client, key, productId, quantity, outcome }) => [
      client,
      key,
      BigInt(productId),
      quantity,
      JSON.stringify(outcome),
    ]);
    await this.manager.query(INSERT, [rows]);
  }
}

/**
 * Handles the failure of a sale. If another client holds a product for too long, a repeat still gets
 * its first answer. A 503 would tell its buyer that nothing was sold.
 */
export function answerFromReceipt<Outcome>(
  transactions: Transactions,
  sender: Sender,
  purpose: Purpose,
): (error: Error) => Promise<Outcome> {
  return async (error) => {
    if (sender.key === undefined || !hasCode(error.cause, 'ER_LOCK_WAIT_TIMEOUT')) throw error;
    const receipts = await transactions.run(({ manager }) => Receipts.of(manager, [sender]));
    return receipts.firstOutcome<Outcome>(sender, purpose) ?? Promise.reject(error);
  };
}

/**
 * The column's collation ignores trailing spaces, so `a` and `a ` would be one key. The last space
 * is stored as a symbol that no key can hold, since keys are ASCII.
 */
function storedForm(key: string): string {
  return key.replace(/ $/, '␠');
}

function idOf(client: string, key: string): string {
  return `${client}\n${key}`;
}

function isFor({ productId, quantity, basket }: Purpose, receipt: ReceiptEntity): boolean {
  return (
    receipt.productId === productId &&
    receipt.quantity === quantity &&
    receipt.outcome.basket === basket
  );
}

function keyReused(): ProblemException {
  const detail =
    'This Idempotency-Key was already used for other products or quantities, or on the other route for deductions.';
  return new ProblemException(HttpStatus.UNPROCESSABLE_ENTITY, 'idempotency-key-reused', detail);
}
