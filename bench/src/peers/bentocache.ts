import { Body, Controller, Get, Param, Patch } from '@nestjs/common';
import { BentoCache, bentostore } from 'bentocache';
import { memoryDriver } from 'bentocache/drivers/memory';
import { redisBusDriver, redisDriver } from 'bentocache/drivers/redis';
import { REDIS_URL, servePeer, TTL_MS } from './peer.js';
import { findProduct, renameProduct } from './products.js';

const { hostname: host, port } = new URL(REDIS_URL);
const connection = { host, port: Number(port) };

// Its local tier is fastest with objects kept as they are. That works on a lone instance only: in
// 1.6.1, an entry that came from Redis is kept as JSON all the same, and the next read of it throws.
const serialize = process.env.IN_FLEET === 'yes';

const store = bentostore()
  .useL1Layer(memoryDriver({ maxItems: 100_000, serialize }))
  .useL2Layer(redisDriver({ connection: { ...connection, maxRetriesPerRequest: 0 } }))
  .useBus(redisBusDriver({ connection }));

const cache = new BentoCache({
  default: 'products',
  stores: { products: store },
  ttl: TTL_MS,
  grace: '10m',
  suppressL2Errors: true,
  l2CircuitBreakerDuration: '1s',
}).use('products');

@Controller('products')
class ProductsController {
  @Get(':id')
  findOne(@Param('id') id: string): Promise<object> {
    return cache.getOrSet({ key: id, factory: () => findProduct(id) });
  }

  @Patch(':id')
  async rename(@Param('id') id: string, @Body('name') name: string): Promise<void> {
    await renameProduct(id, name);
    await cache.delete({ key: id });
  }
}

await servePeer({ controllers: [ProductsController] });
