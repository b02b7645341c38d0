import { fold } from '../../../lib/core/log/spellings.js';
import type { Answer, Found } from '../../../lib/index.js';
import type { ProductStatus } from '../product.entity.js';
import type { Product } from '../product.js';
import { compareIn, type Cursor, type Listing, type Page } from './page.js';

/**
 * A list and its products are separate entries, and one may show a write before the other does.
 *
 * - `same`: the product is as the list saw it.
 * - `repriced`: it still belongs in the list, though perhaps at another place.
 * - `left`: it was deleted, or no longer meets the list's condition.
 */
export type Standing = 'same' | 'repriced' | 'left';

/** A local copy gives the same answer to every hit, so each copy is parsed once. */
const parsed = new WeakMap<Found, Required<Listing>>();

export function standingOf(listing: Listing, answer: Answer): Standing {
  if (answer.kind === 'absent') return 'left';
  const now = listingOf(answer);
  const hasLeft = (['sku', 'category', 'status'] as const).some(
    (column) => listing[column] !== undefined && !mayBeEqual(listing[column], now[column]),
  );
  if (hasLeft) return 'left';
  return listing.price === undefined || listing.price === now.price ? 'same' : 'repriced';
}

export function hasStatus(answer: Answer, status: ProductStatus | undefined): boolean {
  return !status || (answer.kind === 'found' && listingOf(answer).status === status);
}

/**
 * Orders a page by the prices that it shows, which may not be the prices that its ids were sorted by.
 * A product whose price is not between the page's two cursors belongs on another page, and is left out.
 */
export function inShownOrder(items: Answer[], { sort, after }: Page, next?: Cursor): Answer[] {
  const isOnPage = (place: Cursor): boolean =>
    (!after || compareIn(sort, after, place) < 0) && (!next || compareIn(sort, place, next) <= 0);
  return items
    .filter((item) => item.kind === 'found')
    .filter((item) => isOnPage(listingOf(item)))
    .sort((a, b) => compareIn(sort, listingOf(a), listingOf(b)));
}

function listingOf(answer: Found): Required<Listing> {
  const known = parsed.get(answer);
  if (known) return known;
  const { id, sku, category, status, price } = JSON.parse(answer.body) as Product;
  const listing = { id, sku, category, status, price };
  parsed.set(answer, listing);
  return listing;
}

/** To MySQL, `Bags` and `bags` are one category. */
function mayBeEqual(a: string | null, b: string | null): boolean {
  return a === b || (a !== null && b !== null && fold(a) !== undefined && fold(a) === fold(b));
}
