import { HttpStatus, Injectable } from '@nestjs/common';
import { isDuplicate } from '../../database/is-duplicate.js';
import { ProblemException } from '../../http/problem.js';
import { Transactions, type Transaction } from '../../lib/index.js';
import { ProductRows } from '../product-rows.js';
import { productNotFound } from '../product.problems.js';
import { parseIdempotencyKey } from './deduction.schemas.js';
import { ReceiptEntity, type Outcome } from './receipt.entity.js';

export interface Deduction {
  productId: string;
  quantity: number;
  /** What is left. */
  stock: number;
  version: number;
}

/** MySQL alone decides a sale: no cached stock is read, and no lock in Redis is taken. */
@Injectable()
export class DeductionsService {
  constructor(private readonly transactions: Transactions) {}

  async deduct(
    productId: string,
    quantity: number,
    client: string,
    keyHeader?: string,
  ): Promise<Deduction> {
    const key = keyHeader === undefined ? undefined : parseIdempotencyKey(keyHeader);
    const outcome = await this.transactions.run((tx) =>
      key === undefined
        ? deduct(tx, productId, quantity)
        : deductOnce(tx, { client, key, productId, quantity }),
    );

    if (outcome.kind === 'no-product') throw productNotFound(productId);
    const { stock } = outcome;
    if (outcome.kind === 'deducted') {
      return { productId, quantity, stock, version: outcome.version };
    }
    const detail = `quantity is ${quantity}, and the stock is only ${stock}.`;
    throw new ProblemException(HttpStatus.CONFLICT, 'insufficient-stock', detail, { stock });
  }
}

async function deduct(tx: Transaction, id: string, quantity: number): Promise<Outcome> {
  const rows = new ProductRows(tx.manager);
  const isSold = await rows.deduct(id, quantity);
  const product = await rows.find(id);
  if (!product) return { kind: 'no-product' };
  if (!isSold) return { kind: 'too-little', stock: product.stock };
  tx.invalidate('product', id);
  return { kind: 'deducted', stock: product.stock, version: product.version };
}

/**
 * The receipt goes in first, and commits with the sale or not at all. A repeat that arrives
 * meanwhile waits on its primary key; it then reads the outcome or, after a rollback, takes over.
 */
async function deductOnce(
  tx: Transaction,
  request: Omit<ReceiptEntity, 'outcome'>,
): Promise<Outcome> {
  const { client, key, productId, quantity } = request;
  try {
    await tx.manager.insert(ReceiptEntity, request);
  } catch (error) {
    if (!isDuplicate(error)) throw error;
    const first = await tx.manager.findOneByOrFail(ReceiptEntity, { client, key });
    if (first.productId === productId && first.quantity === quantity) return first.outcome;
    const detail = 'This Idempotency-Key was already used for another product or quantity.';
    throw new ProblemException(HttpStatus.UNPROCESSABLE_ENTITY, 'idempotency-key-reused', detail);
  }
  const outcome = await deduct(tx, productId, quantity);
  await tx.manager.update(ReceiptEntity, { client, key }, { outcome });
  return outcome;
}
