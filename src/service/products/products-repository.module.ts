import { Module } from '@nestjs/common';
import { ProductsRepository } from './products.repository.js';

/** Apart from `ProductsModule`, since the cache that it imports needs the repository too. */
@Module({ providers: [ProductsRepository], exports: [ProductsRepository] })
export class ProductsRepositoryModule {}
