import { Body, Controller, Get, Param, Patch, Query } from '@nestjs/common';
import { BentoCache, bentostore } from 'bentocache';
import { memoryDriver } from 'bentocache/drivers/memory';
import { redisBusDriver, redisDriver } from 'bentocache/drivers/redis';
import { REDIS_URL, servePeer, TTL_MS } from './peer.js';
import { findPage, findProduct, type Page, renameProduct } from './products.js';

const { hostname: host, port } = new URL(REDIS_URL);
const connection = { host, port: Number(port) };

// Its local tier is fastest with objects kept as they are. That works on a lone instance only: in
// 1.6.1, an entry that came from Redis is kept as JSON all the same, and the next read of it throws.
const serialize = process.env.IN_FLEET === 'yes';

// Its manual advises few tags, because a hit checks each one. With one tag, any write to a category
// has to drop all its pages. With a tag for each product, it drops only the pages that show it.
const tagsEachProduct = process.env.TAG_EACH_PRODUCT === 'yes';

const store = bentostore()
  .useL1Layer(memoryDriver({ maxItems: 100_000, serialize }))
  .useL2Layer(redisDriver({ connection: { ...connection, maxRetriesPerRequest: 0 } }))
  .useBus(redisBusDriver({ connection }));

const cache = new BentoCache({
  default: 'products',
  stores: { products: store },
  prefix: process.env.REDIS_KEY_PREFIX ?? 'bentocache',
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

  @Get()
  list(@Query('category') category: string, @Query('limit') limit: string): Promise<Page> {
    return cache.getOrSet({
      key: `page:${category}:${limit}`,
      factory: async ({ setTags }) => {
        const page = await findPage(category, Number(limit));
        const products = tagsEachProduct ? page.items.map(({ id }) => `product:${id}`) : [];
        setTags([`category:${category}`, ...products]);
        return page;
      },
    });
  }

  @Patch(':id')
  async rename(@Param('id') id: string, @Body('name') name: string): Promise<void> {
    await renameProduct(id, name);
    await cache.delete({ key: id });
  }
}

await servePeer({ controllers: [ProductsController] });
