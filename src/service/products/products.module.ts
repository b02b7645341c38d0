import { type DynamicModule, Module } from '@nestjs/common';
import { BreakwaterModule } from '../../lib/index.js';
import { AuthModule } from '../auth/auth.module.js';
import type { Config } from '../config/index.js';
import { BasketsController } from './deductions/baskets.controller.js';
import { BasketsService } from './deductions/baskets.service.js';
import { DeductionsService } from './deductions/deductions.service.js';
import { ReceiptSweeper } from './deductions/receipt-sweeper.js';
import { ListsModule } from './lists/lists.module.js';
import { productCache } from './product.cache.js';
import { ProductsController } from './products.controller.js';
import { ProductsRepository } from './products.repository.js';
import { ProductsService } from './products.service.js';

@Module({
  imports: [AuthModule],
  controllers: [ProductsController, BasketsController],
  providers: [
    ProductsService,
    ProductsRepository,
    DeductionsService,
    BasketsService,
    ReceiptSweeper,
  ],
})
export class ProductsModule {
  static forRoot(config: Config): DynamicModule {
    const cache = BreakwaterModule.forFeature([productCache.with(config.cache)]);
    return { module: ProductsModule, imports: [cache, ListsModule.forRoot(config)] };
  }
}
