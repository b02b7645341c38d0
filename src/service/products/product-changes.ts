import type { IncomingHttpHeaders } from 'node:http';
import { invalidRequest } from '../http/validation.js';
import { etagOf, explainAlteredEtag, matchesIfMatch, matchesIfNoneMatch } from '../../lib/index.js';
import type { ProductFields } from './product-rows.js';
import type { Product } from './product.js';
import { outdatedStock, preconditionFailed } from './product.problems.js';
import type { ProductInput, ProductPatch } from './product.schemas.js';

export type Preconditions = Pick<IncomingHttpHeaders, 'if-match' | 'if-none-match'>;

/** What `input` leaves out takes its default, except the stock, which stays as it is. */
export function replaced(input: ProductInput, current?: Product): ProductFields {
  return {
    sku: input.sku,
    name: input.name,
    description: input.description ?? null,
    category: input.category ?? null,
    price: input.price,
    currency: input.currency ?? 'USD',
    stock: input.stock ?? current?.stock ?? 0,
    images: input.images ?? [],
    status: input.status ?? 'active',
  };
}

/** A JSON merge patch: what it leaves out stays, and `null` clears. */
export function patched(patch: ProductPatch, current: Product): ProductFields {
  return replaced({ ...current, ...patch });
}

/** For a write of several products. To ignore the header would drop the client's guard in silence. */
export function refusePreconditions(headers: Preconditions): void {
  const field = (['if-match', 'if-none-match'] as const).find((name) => name in headers);
  const message = 'cannot be checked here, since an ETag belongs to one product';
  if (field) throw invalidRequest([{ field, message }]);
}

export function hasPreconditions(headers: Preconditions): boolean {
  return 'if-match' in headers || 'if-none-match' in headers;
}

export function checkPreconditions(headers: Preconditions, current: Product): void {
  if (!hasPreconditions(headers)) return;
  const { 'if-match': ifMatch, 'if-none-match': ifNoneMatch } = headers;
  const etag = etagOf(JSON.stringify(current));
  if (ifMatch !== undefined && !matchesIfMatch(ifMatch, etag)) {
    throw preconditionFailed('If-Match', explainAlteredEtag(ifMatch));
  }
  if (ifNoneMatch !== undefined && matchesIfNoneMatch(ifNoneMatch, etag)) {
    throw preconditionFailed('If-None-Match');
  }
}

/**
 * An editor fetches version 3 with stock 10; a sale makes it version 4 with stock 9; the editor
 * fixes the name and sends the whole body back. Taking its stock would undo the sale.
 */
export function checkStockIsCurrent(input: ProductPatch, current: Product, field = 'stock'): void {
  const isOutdated = input.version !== undefined && input.version !== current.version;
  if (isOutdated && input.stock !== undefined && input.stock !== current.stock) {
    throw outdatedStock(field, current);
  }
}
