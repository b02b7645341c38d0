import { Controller, Get, Header } from '@nestjs/common';
import { servePeer } from './peer.js';
import { findProduct } from './products.js';

const body = JSON.stringify(await findProduct('1'));

/** No cache, no guard and no serialising: what Nest and Fastify cost by themselves. */
@Controller('products')
class ProductsController {
  @Get(':id')
  @Header('Content-Type', 'application/json; charset=utf-8')
  findOne(): string {
    return body;
  }
}

await servePeer({ controllers: [ProductsController] });
