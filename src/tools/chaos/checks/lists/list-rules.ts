import type { Listing, ListQuery } from '../../history.js';

/** Where a product stands in a list's order. Compare two with `compare`. */
export type Place = readonly [first: number, second: number];

export const START: Place = [-Infinity, 0];
export const END: Place = [Infinity, 0];

export function compare(a: Place, b: Place): number {
  return a[0] === b[0] ? a[1] - b[1] : a[0] - b[0];
}

/** A cursor is `ID`, or `PRICE_ID`. */
export function placeOfCursor(list: ListQuery, cursor: string): Place {
  const [id, price = ''] = cursor.split('_').reverse();
  return placeOf(list, id!, { price });
}

/** Ties in price go by id, in the direction of the sort. */
export function placeOf(
  { sort = 'id' }: ListQuery,
  id: string,
  { price }: Pick<Listing, 'price'>,
): Place {
  if (sort === 'id') return [0, Number(id)];
  const direction = sort === 'price' ? 1 : -1;
  return [direction * Number(price), direction * Number(id)];
}

export function meets(listing: Listing, { sku, category, status }: ListQuery): boolean {
  return (
    (sku === undefined || sku.toLowerCase() === listing.sku.toLowerCase()) &&
    (category === undefined || category === listing.category) &&
    (status === undefined || status === listing.status)
  );
}

/** Whether a change takes a product into a list, out of it, or to another price within it. */
export function alters(list: ListQuery, before: Listing, after: Listing): boolean {
  if (meets(before, list) !== meets(after, list)) return true;
  return meets(after, list) && (list.sort ?? 'id') !== 'id' && before.price !== after.price;
}
