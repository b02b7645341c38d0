import { setTimeout as sleep } from 'node:timers/promises';
import { settles } from '../checks/ledger.js';
import type { Write } from '../history.js';
import type { Shop, User } from './shop.js';
import { create } from './writers.js';

const STOCK = 40;
const RETRY_PAUSE_MS = 1000;
const MAX_ATTEMPTS = 20;

/** Three buyers order at once. When the product has sold out, another goes on sale. */
export const buyers: User = async (shop, dice, serial) => {
  const id = (shop.onSale ??= await create(shop, { sku: `SALE-${serial}`, stock: STOCK }));
  if (id === undefined) return;
  const orders = [1, 2, 3].flatMap((buyer) => {
    const order = { key: `order-${serial}-${buyer}`, quantity: dice.between(1, 3) };
    // One who clicks twice. Either request may be the one that finds the other's receipt.
    const clicks = dice.chance(0.2) ? 2 : 1;
    return Array.from({ length: clicks }, () => buy(shop, id, { ...order, isRepeat: clicks > 1 }));
  });
  await Promise.all(orders);
};

/** Sends the same key again, to whichever instance is next, until the order is settled. */
async function buy(shop: Shop, id: string, order: NonNullable<Write['order']>): Promise<void> {
  for (let attempt = 0; attempt < MAX_ATTEMPTS; attempt++) {
    const isRepeat = order.isRepeat || attempt > 0;
    const write = await shop.recorder.deduct(shop.balancer.next(), id, { ...order, isRepeat });
    // A restore can take the product away.
    const isGone = write.status === 404;
    const isSoldOut = write.stock === 0 && write.status === 409;
    if ((isGone || isSoldOut) && shop.onSale === id) shop.onSale = undefined;
    if (isGone || settles(write)) return;
    await sleep(RETRY_PAUSE_MS);
  }
}
