import { DataSource, In } from 'typeorm';
import { defineCache, keys, watch } from '../../src/lib/index.js';
import { Brand, Item } from './shop.js';

export const items = watch(Item, { by: ['id'] });
export const brands = watch(Brand, { by: ['id'] });

export const itemCache = defineCache({
  name: 'item',
  key: keys.integer,
  inject: [DataSource],
  load: async (ids, { manager }) => {
    const found = await manager.find(Item, { where: { id: In(ids) }, relations: { brand: true } });
    return new Map(found.map((item) => [item.id, item]));
  },
  dependsOn: (id, item) => [items.where({ id }), brands.where({ id: item ? item.brandId : [] })],
});
