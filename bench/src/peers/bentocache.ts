import { Body, Controller, Get, Param, Patch, Query } from '@nestjs/common';
import { createBento } from './bento.js';
import { servePeer } from './peer.js';
import { findPage, findProduct, type Page, renameProduct } from './products.js';

// Its local tier is fastest with objects kept as they are. That works on a lone instance only: in
// 1.6.1, an entry that came from Redis is kept as JSON all the same, and the next read of it throws.
const serialize = process.env.IN_FLEET === 'yes';

// Its manual advises few tags, because a hit checks each one. With one tag, any write to a category
// has to drop all its pages. With a tag for each product, it drops only the pages that show it.
const tagsEachProduct = process.env.TAG_EACH_PRODUCT === 'yes';

const cache = createBento({ serialize });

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
