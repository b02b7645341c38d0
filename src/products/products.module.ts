import { Module } from '@nestjs/common';
import { AuthModule } from '../auth/auth.module.js';
import { BreakwaterModule } from '../lib/index.js';
import { DeductionsService } from './deductions/deductions.service.js';
import { ReceiptSweeper } from './deductions/receipt-sweeper.js';
import { ListLimits } from './lists/list-limits.js';
import { ProductListsService } from './product-lists.service.js';
import { productCache } from './product.cache.js';
import { productsBySku, productsInIdOrder, productsInPriceOrder } from './product.tables.js';
import { ProductsRepositoryModule } from './products-repository.module.js';
import { ProductsController } from './products.controller.js';
import { ProductsService } from './products.service.js';

@Module({
  imports: [
    AuthModule,
    ProductsRepositoryModule,
    productCache,
    BreakwaterModule.forFeature([productsInIdOrder, productsInPriceOrder, productsBySku]),
  ],
  controllers: [ProductsController],
  providers: [ProductsService, ProductListsService, ListLimits, DeductionsService, ReceiptSweeper],
})
export class ProductsModule {}
