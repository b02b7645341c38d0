import { DataSource } from 'typeorm';
import { type CacheService, defineCache, keys, watch } from '../../src/lib/index.js';
import { itemCache } from './relation.recipe.js';
import { Item } from './shop.js';

export const ranking = watch(Item, { by: ['category'], onlyWhenChanged: ['id', 'price'] });

export const cheapestIds = defineCache({
  name: 'cheapest',
  key: keys.text,
  inject: [DataSource],
  loadOne: async (category, { manager }) => {
    const found = await manager.find(Item, { where: { category }, order: { price: 1 }, take: 20 });
    return found.map(({ id }) => id);
  },
  dependsOn: (category) => [ranking.where({ category })],
});

export async function cheapest(caches: CacheService, category: string): Promise<unknown[]> {
  const ids = (await caches.get(cheapestIds, category)) ?? [];
  return (await caches.getMany(itemCache, ids)).filter((item) => item !== undefined);
}
