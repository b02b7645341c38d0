// The caches behind `GET /products`. They hold ids, and each product comes from its own entry. No
// write names their keys. Each says which rows it depends on, and a write says which rows it changed.
import { defineCache, type DefinedCache, keys, type KeyType } from '../../../lib/index.js';
import { productsBySku, productsInIdOrder, productsInPriceOrder } from '../product.tables.js';
import { ListsRepository } from './lists.repository.js';
import type { Page } from './page.js';

export const pageKey: KeyType<Page> = {
  format: ({ category, status, sort, after, limit }) =>
    JSON.stringify({ category, status, sort, after, limit }),
  parse: (text) => JSON.parse(text) as Page,
};

function pages(name: string): DefinedCache<Page> {
  return defineCache({
    name,
    key: pageKey,
    inject: [ListsRepository],
    // An empty page is stored as absent, since those have a short life and local memory of their own.
    loadOne: (page, lists) => lists.page(page).then((all) => (all.length > 0 ? all : undefined)),
    // On the condition, and not on the products that meet it now, or it would miss a new one.
    dependsOn: ({ category, sort }) => [
      (sort === 'id' ? productsInIdOrder : productsInPriceOrder).where({ category }),
    ],
  });
}

export const firstPageCache = pages('page');
/** Clients can make up endless cursors and spellings. Here, those neither evict nor delay first pages. */
export const laterPageCache = pages('later-page');

export const skuCache = defineCache({
  name: 'sku',
  key: keys.text,
  inject: [ListsRepository],
  load: (skus, lists) => lists.bySkus(skus),
  dependsOn: (sku) => [productsBySku.where({ sku })],
});

export const catalogueCache = defineCache({
  name: 'catalogue',
  key: keys.text,
  inject: [ListsRepository],
  loadOne: (_all, lists) => lists.catalogue(),
  dependsOn: () => [productsInIdOrder.all()],
  // A page can do without it, and needs the rest of its time for itself.
  timeoutMs: 300,
});
