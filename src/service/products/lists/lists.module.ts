import { type DynamicModule, Module } from '@nestjs/common';
import { BreakwaterModule } from '../../../lib/index.js';
import type { Config } from '../../config/index.js';
import { productsBySku, productsInIdOrder, productsInPriceOrder } from '../product.tables.js';
import { ListLimits } from './list-limits.js';
import { catalogueCache, firstPageCache, laterPageCache, skuCache } from './list.caches.js';
import { Listings } from './listings.js';
import { ListsRepository } from './lists.repository.js';
import { ProductListsService } from './product-lists.service.js';

/** A page that was made up is asked for once, and should leave Redis soon. */
const LATER_PAGE_MS = 60_000;
const LOCAL_MAX_BYTES = 8 * 2 ** 20;

@Module({
  providers: [ProductListsService, Listings, ListLimits, ListsRepository],
  exports: [ProductListsService],
})
export class ListsModule {
  static forRoot({ cache, newPagesPerSecond }: Config): DynamicModule {
    const tuning = { ...cache, version: 1, localMaxBytes: LOCAL_MAX_BYTES };
    const limited = { ...tuning, newKeysPerSecond: newPagesPerSecond };
    const caches = BreakwaterModule.forFeature([
      productsInIdOrder,
      productsInPriceOrder,
      productsBySku,
      firstPageCache.with(limited),
      laterPageCache.with({
        ...limited,
        ttlMs: Math.min(cache.ttlMs, LATER_PAGE_MS),
        ttlJitterMs: Math.min(cache.ttlJitterMs, LATER_PAGE_MS / 2),
        graceMs: Math.min(cache.graceMs, LATER_PAGE_MS),
      }),
      skuCache.with(limited),
      catalogueCache.with(tuning),
    ]);
    return { module: ListsModule, imports: [caches] };
  }
}
