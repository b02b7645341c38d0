import { HttpStatus, Injectable } from '@nestjs/common';
import { ProblemException } from '../../http/problem.js';
import { Transactions, type Transaction } from '../../lib/index.js';
import { checkPreconditions, type Preconditions } from '../product-changes.js';
import { ProductRows } from '../product-rows.js';
import { productNotFound } from '../product.problems.js';
import { recordChange } from '../product.tables.js';
import { parseIdempotencyKey } from './deduction.schemas.js';
import type { Outcome } from './receipt.entity.js';
import { onlyOnce } from './receipts.js';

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
    conditions: Preconditions,
    client: string,
    keyHeader?: string,
  ): Promise<Deduction> {
    const key = keyHeader === undefined ? undefined : parseIdempotencyKey(keyHeader);
    const outcome = await this.transactions.run(
      (tx) =>
        key === undefined
          ? deduct(tx, productId, quantity, conditions)
          : onlyOnce(tx.manager, { client, key, productId, quantity }, () =>
              deduct(tx, productId, quantity, conditions),
            ),
      { row: `product:${productId}` },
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

async function deduct(
  tx: Transaction,
  id: string,
  quantity: number,
  conditions: Preconditions,
): Promise<Outcome> {
  const rows = new ProductRows(tx.manager);
  if ('if-match' in conditions || 'if-none-match' in conditions) {
    const [current] = await rows.lock([id]);
    if (current) checkPreconditions(conditions, current);
  }
  const isSold = await rows.deduct(id, quantity);
  const product = await rows.find(id);
  if (!product) return { kind: 'no-product' };
  if (!isSold) return { kind: 'too-little', stock: product.stock };
  recordChange(tx, { before: { ...product, stock: product.stock + quantity }, after: product });
  return { kind: 'deducted', stock: product.stock, version: product.version };
}
