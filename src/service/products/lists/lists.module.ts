import { type DynamicModule, Module } from '@nestjs/common';
import type { Config } from '../../config/index.js';
import { ListLimits } from './list-limits.js';
import { listCaches } from './list.caches.js';
import { Listings } from './listings.js';
import { ListsRepository } from './lists.repository.js';
import { ProductListsService } from './product-lists.service.js';

@Module({
  providers: [ProductListsService, Listings, ListLimits, ListsRepository],
  exports: [ProductListsService],
})
export class ListsModule {
  static forRoot(config: Config): DynamicModule {
    return { module: ListsModule, imports: [listCaches(config)] };
  }
}
