import {
  Injectable,
  type CallHandler,
  type ExecutionContext,
  type NestInterceptor,
} from '@nestjs/common';
import type { FastifyReply } from 'fastify';
import { map, type Observable } from 'rxjs';
import { ASK_AGAIN } from '../http/cache-control.js';
import { etagOf, respondWithJson } from '../../lib/index.js';
import type { ProductList } from './lists/product-lists.service.js';
import type { Product } from './product.js';

const JSON_TYPE = 'application/json; charset=utf-8';

/** Sends a product that was just written with the ETag that a GET will give it. */
@Injectable()
export class WrittenProduct implements NestInterceptor<Product, string> {
  intercept(context: ExecutionContext, next: CallHandler<Product>): Observable<string> {
    const reply = context.switchToHttp().getResponse<FastifyReply>();
    return next.handle().pipe(
      map((product) => {
        const json = JSON.stringify(product);
        reply.type(JSON_TYPE).header('etag', etagOf(json));
        if (reply.request.method === 'POST') reply.header('location', `/products/${product.id}`);
        return json;
      }),
    );
  }
}

/** Gives a list the headers that `@Cached` gives one product. */
@Injectable()
export class ListedProducts implements NestInterceptor<ProductList, Buffer | undefined> {
  intercept(
    context: ExecutionContext,
    next: CallHandler<ProductList>,
  ): Observable<Buffer | undefined> {
    const reply = context.switchToHttp().getResponse<FastifyReply>();
    return next.handle().pipe(
      map(({ body: { bytes, etag }, cacheStatus }) => {
        reply.headers({ 'cache-status': cacheStatus, 'cache-control': ASK_AGAIN });
        return respondWithJson({ body: bytes, etag }, reply.request, reply);
      }),
    );
  }
}
