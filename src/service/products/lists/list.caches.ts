import type { DynamicModule } from '@nestjs/common';
import type { Config } from '../../config/index.js';
import { BreakwaterModule, defineCache, keys, type KeyType } from '../../../lib/index.js';
import { productsBySku, productsInIdOrder, productsInPriceOrder } from '../product.tables.js';
import { ListsRepository } from './lists.repository.js';
import type { Page } from './page.js';

/** A page that was made up is asked for once, and should leave Redis soon. */
const LATER_PAGE_MS = 60_000;
const LOCAL_MAX_BYTES = 8 * 2 ** 20;

export const pageKey: KeyType<Page> = {
  format: ({ category, status, sort, after, limit }) =>
    JSON.stringify({ category, status, sort, after, limit }),
  parse: (text) => JSON.parse(text) as Page,
};

/**
 * The caches behind `GET /products`. They hold ids, and each product comes from its own entry. No
 * write names their keys. Each says which rows it depends on, and a write says which rows it changed.
 */
export function listCaches({ cache, newPagesPerSecond }: Config): DynamicModule {
  const { filter: _filter, ...tuning } = cache;
  const common = {
    ...tuning,
    version: 1,
    localMaxBytes: LOCAL_MAX_BYTES,
    inject: [ListsRepository],
  } as const;

  const pages = (name: string, lifetime = {}): ReturnType<typeof defineCache> =>
    defineCache({
      ...common,
      ...lifetime,
      name,
      key: pageKey,
      newKeysPerSecond: newPagesPerSecond,
      // An empty page is stored as absent, since those have a short life and local memory of their own.
      loadOne: (page, lists) => lists.page(page).then((all) => (all.length > 0 ? all : undefined)),
      // On the condition, and not on the products that meet it now, or it would miss a new one.
      dependsOn: ({ category, sort }) => [
        (sort === 'id' ? productsInIdOrder : productsInPriceOrder).where({ category }),
      ],
    });

  return BreakwaterModule.forFeature([
    productsInIdOrder,
    productsInPriceOrder,
    productsBySku,
    pages('page'),
    // Clients can make up endless cursors and spellings. Here, those neither evict nor delay first pages.
    pages('later-page', {
      ttlMs: Math.min(cache.ttlMs, LATER_PAGE_MS),
      ttlJitterMs: Math.min(cache.ttlJitterMs, LATER_PAGE_MS / 2),
      graceMs: Math.min(cache.graceMs, LATER_PAGE_MS),
    }),
    defineCache({
      ...common,
      name: 'sku',
      key: keys.text,
      newKeysPerSecond: newPagesPerSecond,
      load: (skus, lists) => lists.bySkus(skus),
      dependsOn: (sku) => [productsBySku.where({ sku })],
    }),
    defineCache({
      ...common,
      name: 'catalogue',
      key: keys.text,
      // A page can do without it, and needs the rest of its time for itself.
      timeoutMs: 300,
      loadOne: (_all, lists) => lists.catalogue(),
      dependsOn: () => [productsInIdOrder.all()],
    }),
  ]);
}
