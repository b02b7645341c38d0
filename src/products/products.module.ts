import { Module } from '@nestjs/common';
import { AuthModule } from '../auth/auth.module.js';
import { DeductionsService } from './deductions/deductions.service.js';
import { ReceiptSweeper } from './deductions/receipt-sweeper.js';
import { ListLimits } from './lists/list-limits.js';
import { ProductListsService } from './product-lists.service.js';
import { productCache } from './product.cache.js';
import { ProductsRepositoryModule } from './products-repository.module.js';
import { ProductsController } from './products.controller.js';
import { ProductsService } from './products.service.js';

@Module({
  imports: [AuthModule, ProductsRepositoryModule, productCache],
  controllers: [ProductsController],
  providers: [ProductsService, ProductListsService, ListLimits, DeductionsService, ReceiptSweeper],
})
export class ProductsModule {}
