import { Injectable } from '@nestjs/common';
import { Transactions, type Transaction } from '../../../lib/index.js';
import { checkPreconditions, hasPreconditions, type Preconditions } from '../product-changes.js';
import { ProductRows } from '../product-rows.js';
import type { Product } from '../product.js';
import { productNotFound } from '../product.problems.js';
import { recordChange } from '../product.tables.js';
import { blameOneOf, type Outcome, outcomeOf, WriteGroups } from '../write-groups.js';
import { insufficientStock, productArchived } from './deduction.problems.js';
import { againIfKeyTaken, answerFromReceipt, Receipts, type Sender } from './receipts.js';
import { afterSale, type Item, refusalOf, type SoldItem } from './sale.js';

const MAX_BUYERS_PER_TRANSACTION = 500;

interface Purchase {
  item: Item;
  conditions: Preconditions;
  sender: Sender;
}

/** What a receipt keeps. */
type Deduction =
  | { kind: 'deducted'; stock: number; version: number }
  | { kind: 'too-little' | 'archived'; stock: number }
  | { kind: 'no-product' };

/** Sells one product. Unlike a basket, this stores nothing to cancel by, which saves an INSERT. */
@Injectable()
export class DeductionsService {
  private readonly groups: WriteGroups<Purchase, Deduction>;

  constructor(private readonly transactions: Transactions) {
    this.groups = new WriteGroups(transactions, MAX_BUYERS_PER_TRANSACTION, sellToAll);
  }

  async deduct(item: Item, conditions: Preconditions, sender: Sender): Promise<SoldItem> {
    const { productId, quantity } = item;
    const deduction = await this.run({ item, conditions, sender }).catch(
      answerFromReceipt<Deduction>(this.transactions, sender, item),
    );

    if (deduction.kind === 'deducted') {
      return { productId, quantity, stock: deduction.stock, version: deduction.version };
    }
    if (deduction.kind === 'no-product') throw productNotFound(productId);
    if (deduction.kind === 'archived') throw productArchived(productId);
    throw insufficientStock(quantity, deduction.stock);
  }

  private run(purchase: Purchase): Promise<Deduction> {
    const { productId } = purchase.item;
    // An ETag is checked against a stored row, and a group stores only its last one.
    return againIfKeyTaken.execute(() =>
      hasPreconditions(purchase.conditions)
        ? this.groups.runAlone(productId, purchase)
        : this.groups.run(productId, purchase),
    );
  }
}

/**
 * Serves the buyers in the order of their arrival, from the stock of the locked row. MySQL alone
 * decides: no cached stock is read, and the row stays locked until all of this has committed.
 */
async function sellToAll(
  tx: Transaction,
  productId: string,
  purchases: Purchase[],
): Promise<Outcome<Deduction>[]> {
  const rows = new ProductRows(tx.manager);
  const [before] = await rows.lock([productId]);
  const senders = purchases.map(({ sender }) => sender);
  const receipts = await Receipts.of(tx.manager, senders);

  let product = before;
  const outcomes = purchases.map(({ item, conditions, sender }) =>
    outcomeOf((): Deduction => {
      const first = receipts.firstOutcome<Deduction>(sender, item);
      if (first) return first;
      if (product) checkPreconditions(conditions, product);
      const deduction = deductionOf(item, product);
      if (deduction.kind === 'deducted') {
        product = { ...product!, stock: deduction.stock, version: deduction.version };
      }
      receipts.add(sender, item, deduction);
      return deduction;
    }),
  );

  await receipts.save().catch((error: unknown) => Promise.reject(blameOneOf(purchases, error)));
  if (before && product && product !== before) {
    await rows.saveStock(product);
    recordChange(tx, { before, after: product });
  }
  return outcomes;
}

function deductionOf(item: Item, product: Product | undefined): Deduction {
  if (!product) return { kind: 'no-product' };
  const { stock } = product;
  const refusal = refusalOf(item, product);
  if (!refusal) return { kind: 'deducted', ...afterSale(item, product) };
  return { kind: refusal.reason === 'product-archived' ? 'archived' : 'too-little', stock };
}
