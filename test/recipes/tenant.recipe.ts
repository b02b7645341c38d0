import { AsyncLocalStorage } from 'node:async_hooks';
import { Injectable } from '@nestjs/common';
import { DataSource } from 'typeorm';
import { Cacheable, defineCache, keys, watch } from '../../src/lib/index.js';
import { Item } from './shop.js';

export const currentTenant = new AsyncLocalStorage<string>();
export const stock = watch(Item, { by: ['id', 'tenant'] });

// A loader sees no async context, so it takes the tenant from its key.
export const priceCache = defineCache({
  name: 'price',
  key: keys.object({ tenant: keys.text, id: keys.integer }),
  inject: [DataSource],
  loadOne: async (key, { manager }) => (await manager.findOneBy(Item, key))?.price,
  dependsOn: (key) => [stock.where(key)],
});

// A decorated method does see it. Give these options to forRoot, and every key includes the tenant.
export const options = { tenant: () => currentTenant.getStore() };

@Injectable()
export class Reports {
  constructor(private readonly dataSource: DataSource) {}

  @Cacheable({ dependsOn: () => [stock.where({ tenant: currentTenant.getStore() })] })
  countItems(): Promise<number> {
    return this.dataSource.manager.countBy(Item, { tenant: currentTenant.getStore() });
  }
}
