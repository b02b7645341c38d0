import KeyvRedis from '@keyv/redis';
import { type Cache, CACHE_MANAGER, CacheInterceptor, CacheModule } from '@nestjs/cache-manager';
import { Body, Controller, Get, Inject, Param, Patch, UseInterceptors } from '@nestjs/common';
import { REDIS_URL, servePeer, TTL_MS } from './peer.js';
import { findProduct, renameProduct } from './products.js';

@Controller('products')
class ProductsController {
  constructor(@Inject(CACHE_MANAGER) private readonly cache: Cache) {}

  @Get(':id')
  @UseInterceptors(CacheInterceptor)
  findOne(@Param('id') id: string): Promise<object> {
    return findProduct(id);
  }

  @Patch(':id')
  async rename(@Param('id') id: string, @Body('name') name: string): Promise<void> {
    await renameProduct(id, name);
    await this.cache.del(`/products/${id}`);
  }
}

// Without its offline queue, a read goes on to MySQL when Redis is away instead of waiting for it.
const store = new KeyvRedis({ url: REDIS_URL, disableOfflineQueue: true });

await servePeer({
  imports: [CacheModule.register({ stores: [store], ttl: TTL_MS })],
  controllers: [ProductsController],
});
