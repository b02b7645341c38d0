import { Injectable } from '@nestjs/common';
import { Transactions, type Transaction } from '../../lib/index.js';
import { checkPreconditions, type Preconditions } from '../product-changes.js';
import { inTurnFor } from '../product-rows.js';
import { productNotFound } from '../product.problems.js';
import { insufficientStock, productArchived } from './deduction.problems.js';
import { onlyOnce, type Sender } from './receipts.js';
import { lockProducts, sell, type Item, type SoldItem } from './sale.js';

/**
 * What a receipt keeps. Release 1 reads and writes the same receipts during an upgrade. It does not
 * know `archived`, and answers it as it answers `too-little`.
 */
type Outcome =
  | { kind: 'deducted'; stock: number; version: number }
  | { kind: 'too-little' | 'archived'; stock: number }
  | { kind: 'no-product' };

/** Sells one product. Unlike a basket, this stores nothing to cancel by, which saves an INSERT. */
@Injectable()
export class DeductionsService {
  constructor(private readonly transactions: Transactions) {}

  async deduct(item: Item, conditions: Preconditions, sender: Sender): Promise<SoldItem> {
    const { productId, quantity } = item;
    const outcome = await this.transactions.run(
      (tx) => onlyOnce(tx.manager, sender, item, () => sellOne(tx, item, conditions)),
      inTurnFor([productId]),
    );

    if (outcome.kind === 'deducted') {
      return { productId, quantity, stock: outcome.stock, version: outcome.version };
    }
    if (outcome.kind === 'no-product') throw productNotFound(productId);
    if (outcome.kind === 'archived') throw productArchived(productId);
    throw insufficientStock(quantity, outcome.stock);
  }
}

async function sellOne(tx: Transaction, item: Item, conditions: Preconditions): Promise<Outcome> {
  const products = await lockProducts(tx, [item]);
  if ('if-match' in conditions || 'if-none-match' in conditions) {
    for (const product of products.values()) checkPreconditions(conditions, product);
  }
  const sale = await sell(tx, [item], products);
  if (sale.kind === 'sold') {
    const { stock, version } = sale.items[0]!;
    return { kind: 'deducted', stock, version };
  }
  const { reason, stock } = sale.items[0]!;
  if (reason === 'product-not-found') return { kind: 'no-product' };
  return { kind: reason === 'product-archived' ? 'archived' : 'too-little', stock };
}
