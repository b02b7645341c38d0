import type { IncomingHttpHeaders } from 'node:http';
import {
  Body,
  Controller,
  Delete,
  Get,
  Headers,
  HttpCode,
  HttpStatus,
  Param,
  Patch,
  Post,
  Put,
  Query,
  UseInterceptors,
} from '@nestjs/common';
import { ApiTags } from '@nestjs/swagger';
import { ApiClient, RequiresKey } from '../auth/requires-key.js';
import { BodyLimit } from '../http/json-body.js';
import { valid } from '../http/validation.js';
import {
  asksForStrongRead,
  Avalanche,
  Breakdown,
  Cached,
  Locked,
  Penetration,
  Throttle,
} from '../../lib/index.js';
import type { BulkPatchResult, BulkResult } from './bulk-writes.js';
import { deductionSchema, type DeductionInput } from './deductions/deduction.schemas.js';
import { DeductionDocs } from './deductions/deductions.openapi.js';
import { DeductionsService } from './deductions/deductions.service.js';
import { IdempotencyKey } from './deductions/idempotency-key.js';
import type { SoldItem } from './deductions/sale.js';
import { listQuery } from './lists/list-query.pipe.js';
import type { ListQuery } from './lists/list-query.schema.js';
import { ListDocs } from './lists/lists.openapi.js';
import { ProductListsService, type ProductList } from './lists/product-lists.service.js';
import { type Preconditions, refusePreconditions } from './product-changes.js';
import { parseProductId, productId } from './product-id.js';
import { productCache } from './product.cache.js';
import type { Product } from './product.js';
import { ListedProducts, WrittenProduct } from './product.responses.js';
import {
  bulkPatchSchema,
  bulkSchema,
  MAX_BULK_BYTES,
  patchSchema,
  productSchema,
  type BulkPatchItem,
  type ProductInput,
  type ProductPatch,
} from './product.schemas.js';
import { Docs } from './products.openapi.js';
import { ProductsService } from './products.service.js';

@ApiTags('products')
@Controller('products')
export class ProductsController {
  constructor(
    private readonly products: ProductsService,
    private readonly lists: ProductListsService,
    private readonly deductions: DeductionsService,
  ) {}

  /**
   * Every defence is on by default. They are named here so that you can find them, and switch one
   * off. A miss runs the cache's loader, so this handler runs only if the whole cache is off.
   */
  @Get(':id')
  @Throttle('read')
  @Cached(productCache)
  @Penetration({ bloomFilter: true, cacheAbsent: true })
  @Breakdown({ singleFlight: true, lease: true })
  @Avalanche({ jitter: true, localCache: true, gate: true })
  @Docs.findOne()
  findOne(@Param('id', productId) id: string): Promise<Product> {
    return this.products.findOne(id);
  }

  /** Each product comes through the cache above. For the ids of a page, see `lists/list.caches.ts`. */
  @Get()
  @Throttle('read')
  @UseInterceptors(ListedProducts)
  @ListDocs()
  list(
    @Query(listQuery) query: ListQuery,
    @Headers() headers: IncomingHttpHeaders,
  ): Promise<ProductList> {
    return this.lists.find(query, asksForStrongRead(headers) ? { consistency: 'strong' } : {});
  }

  @Post()
  @RequiresKey()
  @Throttle('write')
  @UseInterceptors(WrittenProduct)
  @Docs.create()
  create(@Body(valid(productSchema)) input: ProductInput): Promise<Product> {
    return this.products.create(input);
  }

  @Put(':id')
  @RequiresKey()
  @Throttle('write')
  @Locked('product', { parseKey: parseProductId })
  @UseInterceptors(WrittenProduct)
  @Docs.replace()
  replace(
    @Param('id', productId) id: string,
    @Body(valid(productSchema)) input: ProductInput,
    @Headers() conditions: Preconditions,
  ): Promise<Product> {
    return this.products.replace(id, input, conditions);
  }

  @Patch(':id')
  @RequiresKey()
  @Throttle('write')
  @Locked('product', { parseKey: parseProductId })
  @UseInterceptors(WrittenProduct)
  @Docs.patch()
  patch(
    @Param('id', productId) id: string,
    @Body(valid(patchSchema)) patch: ProductPatch,
    @Headers() conditions: Preconditions,
  ): Promise<Product> {
    return this.products.patch(id, patch, conditions);
  }

  @Delete(':id')
  @RequiresKey()
  @Throttle('write')
  @Locked('product', { parseKey: parseProductId })
  @HttpCode(HttpStatus.NO_CONTENT)
  @Docs.remove()
  remove(@Param('id', productId) id: string, @Headers() conditions: Preconditions): Promise<void> {
    return this.products.remove(id, conditions);
  }

  @Post('bulk')
  @RequiresKey()
  @Throttle('write')
  @BodyLimit(MAX_BULK_BYTES)
  @HttpCode(HttpStatus.OK)
  @Docs.saveAll()
  saveAll(@Body(valid(bulkSchema)) inputs: ProductInput[]): Promise<BulkResult> {
    return this.products.saveAll(inputs);
  }

  /** The router prefers a fixed path to `:id`, so this route takes no product's lock in Redis. */
  @Patch('bulk')
  @RequiresKey()
  @Throttle('write')
  @BodyLimit(MAX_BULK_BYTES)
  @Docs.patchAll()
  patchAll(
    @Body(valid(bulkPatchSchema)) patches: BulkPatchItem[],
    @Headers() conditions: Preconditions,
  ): Promise<BulkPatchResult> {
    refusePreconditions(conditions);
    return this.products.patchAll(patches);
  }

  /** No lock in Redis: MySQL's row lock decides. */
  @Post(':id/deductions')
  @RequiresKey()
  @Throttle('write')
  @DeductionDocs.deduct()
  deduct(
    @Param('id', productId) id: string,
    @Body(valid(deductionSchema)) { quantity }: DeductionInput,
    @ApiClient() client: string,
    @Headers() conditions: Preconditions,
    @IdempotencyKey() key?: string,
  ): Promise<SoldItem> {
    return this.deductions.deduct({ productId: id, quantity }, conditions, { client, key });
  }
}
