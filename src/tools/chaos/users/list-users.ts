import { sampleProduct } from '../../../service/database/sample-product.js';
import type { Dice } from '../dice.js';
import type { Listing, ListQuery } from '../history.js';
import { RECENT, STRONG_SHARE } from './readers.js';
import { BROWSED_PRODUCTS, CATEGORIES, type Shop, type User } from './shop.js';

const PAGE_SIZE = 25;
/** The pages of the whole shop end before they reach the products that are kept for the faults. */
const MOST_PAGES = 4;
/** A page can be stale only if it is read again, so most readers ask for the same few. */
const POPULAR_FILTER = { category: CATEGORIES[0], status: 'active' };
const POPULAR_SHARE = 0.7;

/** Opens a page and often follows `next`, each time on whichever instance the balancer picks. */
export const browser: User = async ({ recorder, balancer, visits }, dice) => {
  const anyFilter = {
    category: dice.pick([...CATEGORIES, undefined]),
    status: dice.pick([undefined, 'active', 'archived']),
  };
  const query: ListQuery = {
    ...(dice.chance(POPULAR_SHARE) ? POPULAR_FILTER : anyFilter),
    sort: dice.pick(['id', 'id', 'price', '-price'] as const),
    limit: PAGE_SIZE,
  };
  const isStrong = dice.chance(STRONG_SHARE);
  let after: string | undefined;
  for (let left = dice.between(1, MOST_PAGES); left > 0; left--) {
    const read = await recorder.readList(balancer.next(), { ...query, after }, { isStrong });
    visits.push(read);
    if (!read.next) return;
    after = read.next;
  }
};

/** Looks up a SKU, most often one that has just come or gone. */
export const skuReader: User = async ({ recorder, balancer, visits, skus, popular }, dice) => {
  const sku = (dice.chance(0.6) && dice.pick(skus.slice(-RECENT))) || seededSku(popular.next());
  const list = { sku: dice.chance(0.2) ? sku.toLowerCase() : sku };
  visits.push(
    await recorder.readList(balancer.next(), list, { isStrong: dice.chance(STRONG_SHARE) }),
  );
};

/**
 * Moves, reprices or archives a product, or changes its SKU. It reads a list that the change affects
 * beforehand, so that the list is cached, and again afterwards in the two ways that must show it at once.
 */
export const merchant: User = async (shop, dice, serial) => {
  const { recorder, balancer, created } = shop;
  const id = (dice.chance(0.2) && dice.pick(created)) || String(dice.between(1, BROWSED_PRODUCTS));
  const { changes, list } = dice.pick(CHANGES)!({ id, dice, shop, serial });
  const [writer, other] = [balancer.next(), balancer.next()];
  await recorder.readList(writer, list);
  await recorder.patch(writer, id, { changes });
  await Promise.all([
    recorder.readList(writer, list),
    recorder.readList(other, list, { isStrong: true }),
  ]);
};

type Change = (given: { id: string; dice: Dice; shop: Shop; serial: number }) => {
  changes: Partial<Listing>;
  list: ListQuery;
};

const CHANGES: Change[] = [
  ({ id, dice }) => {
    const changes = { category: dice.pick(CATEGORIES)! };
    return { changes, list: { ...changes, ...startingAt(id) } };
  },
  ({ id, dice }) => {
    const changes = { status: dice.pick(['archived', 'active'])! };
    // A page of active products could run on into those that are kept for the faults.
    return { changes, list: { status: 'archived', ...startingAt(id) } };
  },
  ({ dice }) => {
    // Few prices, so that there are ties. They are the shop's lowest and highest.
    const [sort, whole] = dice.pick([
      ['price', 0],
      ['-price', 999],
    ] as const)!;
    return {
      changes: { price: `${whole}.${dice.between(1, 9)}0` },
      list: { sort, limit: PAGE_SIZE },
    };
  },
  ({ id, dice, shop, serial }) => {
    // A product may take a SKU that another has given up. If it is still in use, that is a 409.
    const used = dice.chance(0.3) && dice.pick(shop.skus.filter((sku) => sku.startsWith('BW-')));
    const sku = used || `CHANGED-${serial}`;
    shop.skus.push(seededSku(id), sku);
    return { changes: { sku }, list: { sku } };
  },
];

function startingAt(id: string): ListQuery {
  return { after: String(Number(id) - 1), limit: 3 };
}

function seededSku(id: string): string {
  return String(sampleProduct(Number(id))[1]);
}
