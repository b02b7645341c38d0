import { canonicalId } from '../product-id.js';
import type { ProductStatus } from '../product.entity.js';
import type { Product } from '../product.js';

export const SORTS = ['id', 'price', '-price'] as const;
export type Sort = (typeof SORTS)[number];

/** The last product of the page before. A page that is sorted by price needs its price too. */
export interface Cursor {
  id: string;
  price?: string;
}

export interface Page {
  category?: string;
  status?: ProductStatus;
  sort: Sort;
  after?: Cursor;
  limit: number;
}

/** What a cached list knows of one product: its id, and the columns that put it on the list. */
export type Listing = Pick<Product, 'id'> &
  Partial<Pick<Product, 'sku' | 'category' | 'status' | 'price'>>;

/** `42`, or `19.99_42`. It is a place in the order, so it works after that product has gone. */
export function formatCursor({ id, price }: Cursor): string {
  return price === undefined ? id : `${price}_${id}`;
}

/** Negative if `a` comes first. This is the order that `ListsRepository` asks of MySQL. */
export function compareIn(sort: Sort, a: Cursor, b: Cursor): number {
  const byPrice = sort === 'id' ? 0 : Number(a.price) - Number(b.price);
  const ascending = byPrice || Number(BigInt(a.id) - BigInt(b.id));
  return sort === '-price' ? -ascending : ascending;
}

/** Gives nothing for text that is no cursor of this order. */
export function parseCursor(text: string, sort: Sort): Cursor | undefined {
  const [, price, rawId = text] = /^(-?(?:0|[1-9]\d{0,9})\.\d\d)_(\d+)$/.exec(text) ?? [];
  const id = canonicalId(rawId);
  const fitsOrder = (price === undefined) === (sort === 'id');
  return id !== undefined && fitsOrder ? { id, price } : undefined;
}
