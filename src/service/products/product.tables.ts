import { watch, type Transaction } from '../../lib/index.js';
import { productCache } from './product.cache.js';
import { ProductEntity } from './product.entity.js';
import type { Product } from './product.js';

/** The service records its own writes, with `recordChange`. The binlog records plain SQL. */
const recorded = { recordedBy: 'app', caches: [productCache.name] } as const;

// Each says how reads find rows, and which columns can move a row into, out of or within the result.
// None names the stock or the name, so a sale or a new name outdates no list.
export const productsInIdOrder = watch(ProductEntity, {
  by: ['category'],
  onlyWhenChanged: ['id', 'status'],
  ...recorded,
});
export const productsInPriceOrder = watch(ProductEntity, {
  by: ['category'],
  onlyWhenChanged: ['id', 'status', 'price'],
  ...recorded,
});
export const productsBySku = watch(ProductEntity, {
  by: ['sku'],
  onlyWhenChanged: ['id'],
  ...recorded,
});

export type ProductChange =
  | { before: Product; after: Product }
  | { before?: undefined; after: Product }
  | { before: Product; after?: undefined };

/** Outdates the product's own entry, and each list that it enters or leaves. Read `before` under its row lock. */
export function recordChange(tx: Transaction, { before, after }: ProductChange): void {
  // A new id needs this too: to join the Bloom filter, and to clear an absent marker.
  tx.invalidate(productCache, (after ?? before).id);
  // A change that is recorded for one declaration counts for all declarations of the table.
  if (!before) tx.inserted(productsInIdOrder, listedColumns(after));
  else if (!after) tx.deleted(productsInIdOrder, listedColumns(before));
  else tx.updated(productsInIdOrder, listedColumns(before), listedColumns(after));
}

function listedColumns({ id, sku, category, status, price }: Product): Partial<ProductEntity> {
  return { id, sku, category, status, price };
}
