import { defineCache } from '../../lib/index.js';
import { parseProductId } from './product-id.js';
import { productNotFound } from './product.problems.js';
import { ProductsRepository } from './products.repository.js';

/** All that the library needs to know about products. */
export const productCache = defineCache({
  name: 'product',
  key: { parse: parseProductId, format: (id) => id },
  inject: [ProductsRepository],
  load: (ids, products) => products.findByIds(ids),
  // Each write names the product that it changed, with `tx.invalidate`. See `recordChange`.
  dependsOn: () => [],
  notFound: productNotFound,
  // For the Bloom filter.
  listKeys: (after, limit, products) => products.idsAfter(after, limit),
  highestKey: (products) => products.highestId(),
  // Keeps the cache warm through a deploy. Raise it when the shape of a product changes.
  version: 1,
});
