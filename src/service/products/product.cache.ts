import { CONFIG, type Config } from '../config/index.js';
import { BreakwaterModule, type CacheDefinition } from '../../lib/index.js';
import { parseProductId } from './product-id.js';
import type { Product } from './product.js';
import { productNotFound } from './product.problems.js';
import { ProductsRepositoryModule } from './products-repository.module.js';
import { ProductsRepository } from './products.repository.js';

/** All that the library needs to know about products. */
export const productCache = BreakwaterModule.forFeature({
  name: 'product',
  imports: [ProductsRepositoryModule],
  inject: [ProductsRepository, CONFIG],
  useFactory: (products: ProductsRepository, config: Config): CacheDefinition<Product> => ({
    ...config.cache,
    // Keeps the cache warm through a deploy. Raise it when the shape of a product changes.
    version: 1,
    parseKey: parseProductId,
    load: (ids) => products.findByIds(ids),
    notFound: productNotFound,
    keys: {
      page: (after, limit) => products.idsAfter(after, limit),
      highest: () => products.highestId(),
    },
  }),
});
