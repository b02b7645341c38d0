import { type DynamicModule, Module } from '@nestjs/common';
import { AuthModule } from '../auth/auth.module.js';
import type { Config } from '../config/index.js';
import { BasketsController } from './deductions/baskets.controller.js';
import { BasketsService } from './deductions/baskets.service.js';
import { DeductionsService } from './deductions/deductions.service.js';
import { ReceiptSweeper } from './deductions/receipt-sweeper.js';
import { ListsModule } from './lists/lists.module.js';
import { productCache } from './product.cache.js';
import { ProductsRepositoryModule } from './products-repository.module.js';
import { ProductsController } from './products.controller.js';
import { ProductsService } from './products.service.js';

@Module({
  imports: [AuthModule, ProductsRepositoryModule, productCache],
  controllers: [ProductsController, BasketsController],
  providers: [ProductsService, DeductionsService, BasketsService, ReceiptSweeper],
})
export class ProductsModule {
  static forRoot(config: Config): DynamicModule {
    return { module: ProductsModule, imports: [ListsModule.forRoot(config)] };
  }
}
