import type { Transaction } from '../../../lib/index.js';
import { ProductRows } from '../product-rows.js';
import type { Product } from '../product.js';
import { MAX_QUANTITY } from '../product.schemas.js';
import { recordChange } from '../product.tables.js';

export interface Item {
  productId: string;
  quantity: number;
}

export interface SoldItem extends Item {
  /** What is left. */
  stock: number;
  version: number;
}

export type RefusedItem = Item &
  (
    | { reason: 'product-not-found'; stock?: undefined }
    | { reason: 'product-archived' | 'insufficient-stock'; stock: number }
  );

export type Sale = { kind: 'sold'; items: SoldItem[] } | { kind: 'refused'; items: RefusedItem[] };

/** Products by id, whose rows this transaction holds. */
export type LockedProducts = ReadonlyMap<string, Product>;

export async function lockProducts(tx: Transaction, items: Item[]): Promise<LockedProducts> {
  const products = await new ProductRows(tx.manager).lock(idsOf(items));
  return new Map(products.map((product) => [product.id, product]));
}

export function idsOf(items: Item[]): string[] {
  return items.map(({ productId }) => productId);
}

/**
 * Sells all the items, or none. Each must name another product.
 *
 * MySQL alone decides: no cached stock is read, and no lock in Redis is taken. The rows stay locked
 * from the check until the commit, so two buyers never get the last item.
 */
export async function sell(
  tx: Transaction,
  items: Item[],
  products: LockedProducts,
): Promise<Sale> {
  const refused = items.flatMap((item) => refusalOf(item, products.get(item.productId)) ?? []);
  if (refused.length > 0) return { kind: 'refused', items: refused };

  const sold = items.map((item) => ({
    ...item,
    ...afterSale(item, products.get(item.productId)!),
  }));
  await saveStocks(tx, sold, products);
  return { kind: 'sold', items: sold };
}

/** Undoes a sale. A deleted product is left out, and no stock goes past what its column holds. */
export async function putBack(
  tx: Transaction,
  items: Item[],
  products: LockedProducts,
): Promise<void> {
  const stocks = items.flatMap(({ productId, quantity }) => {
    const product = products.get(productId);
    return product ? { productId, stock: Math.min(product.stock + quantity, MAX_QUANTITY) } : [];
  });
  await saveStocks(tx, stocks, products);
}

export function afterSale({ quantity }: Item, product: Product): Omit<SoldItem, keyof Item> {
  return { stock: product.stock - quantity, version: product.version + 1 };
}

export function refusalOf(item: Item, product: Product | undefined): RefusedItem | undefined {
  if (!product) return { ...item, reason: 'product-not-found' };
  const { status, stock } = product;
  if (status === 'archived') return { ...item, reason: 'product-archived', stock };
  return stock < item.quantity ? { ...item, reason: 'insufficient-stock', stock } : undefined;
}

async function saveStocks(
  tx: Transaction,
  stocks: { productId: string; stock: number }[],
  products: LockedProducts,
): Promise<void> {
  const patches = stocks.map(({ productId, stock }) => ({ id: productId, fields: { stock } }));
  await new ProductRows(tx.manager).patchMany(patches);
  for (const { id, fields } of patches) {
    const before = products.get(id)!;
    recordChange(tx, { before, after: { ...before, ...fields } });
  }
}
