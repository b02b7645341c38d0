import { randomUUID } from 'node:crypto';
import { Injectable } from '@nestjs/common';
import { IsNull } from 'typeorm';
import { Transactions, type Transaction } from '../../../lib/index.js';
import { inTurnFor } from '../product-rows.js';
import { BasketEntity } from './basket.entity.js';
import { basketRefused, deductionNotFound } from './deduction.problems.js';
import {
  againIfKeyTaken,
  answerFromReceipt,
  purposeOfBasket,
  Receipts,
  type Sender,
} from './receipts.js';
import {
  idsOf,
  lockProducts,
  putBack,
  sell,
  type Item,
  type LockedProducts,
  type RefusedItem,
  type SoldItem,
} from './sale.js';

export interface SoldBasket {
  id: string;
  items: SoldItem[];
}

/** What a receipt keeps. */
type Outcome = ({ kind: 'sold' } & SoldBasket) | { kind: 'refused'; items: RefusedItem[] };

/** Sells several products at once, and puts them back. Both lock the products before the basket's row. */
@Injectable()
export class BasketsService {
  constructor(private readonly transactions: Transactions) {}

  async checkOut(items: Item[], sender: Sender): Promise<SoldBasket> {
    const outcome = await againIfKeyTaken
      .execute(() =>
        this.transactions.run((tx) => sellOnce(tx, items, sender), inTurnFor(idsOf(items))),
      )
      .catch(answerFromReceipt<Outcome>(this.transactions, sender, purposeOfBasket(items)));
    if (outcome.kind === 'refused') throw basketRefused(outcome.items);
    // MySQL reorders the keys of the JSON in a receipt, and a repeat must get the same text.
    const sold = outcome.items.map(({ productId, quantity, stock, version }) => ({
      productId,
      quantity,
      stock,
      version,
    }));
    return { id: outcome.id, items: sold };
  }

  async cancel(id: string): Promise<void> {
    // Read first, to learn which products to wait for. A transaction keeps it within the write slots.
    const basket = await this.transactions.run(({ manager }) =>
      manager.findOneBy(BasketEntity, { id }),
    );
    if (!basket) throw deductionNotFound();
    if (basket.cancelledAt) return;
    await this.transactions.run((tx) => cancelOnce(tx, basket), inTurnFor(idsOf(basket.items)));
  }
}

async function sellOnce(tx: Transaction, items: Item[], sender: Sender): Promise<Outcome> {
  const purpose = purposeOfBasket(items);
  const products = await lockProducts(tx, items);
  const receipts = await Receipts.of(tx.manager, [sender]);
  const first = receipts.firstOutcome<Outcome>(sender, purpose);
  if (first) return first;
  const outcome = await sellBasket(tx, items, products);
  receipts.add(sender, purpose, outcome);
  await receipts.save();
  return outcome;
}

async function sellBasket(
  tx: Transaction,
  items: Item[],
  products: LockedProducts,
): Promise<Outcome> {
  const sale = await sell(tx, items, products);
  if (sale.kind === 'refused') return sale;
  const id = randomUUID();
  await tx.manager.insert(BasketEntity, { id, items });
  return { ...sale, id };
}

/** Several requests may have found the basket not cancelled. Only one of them changes its row. */
async function cancelOnce(tx: Transaction, { id, items }: BasketEntity): Promise<void> {
  const products = await lockProducts(tx, items);
  const { affected } = await tx.manager.update(
    BasketEntity,
    { id, cancelledAt: IsNull() },
    { cancelledAt: () => 'UTC_TIMESTAMP(3)' },
  );
  if (affected === 1) await putBack(tx, items, products);
}
