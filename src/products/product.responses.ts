import {
  HttpStatus,
  Injectable,
  type CallHandler,
  type ExecutionContext,
  type NestInterceptor,
} from '@nestjs/common';
import type { FastifyReply } from 'fastify';
import { map, type Observable } from 'rxjs';
import { etagOf, matchesIfNoneMatch } from '../lib/index.js';
import type { ProductList } from './product-lists.service.js';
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
export class ListedProducts implements NestInterceptor<ProductList, string | undefined> {
  intercept(
    context: ExecutionContext,
    next: CallHandler<ProductList>,
  ): Observable<string | undefined> {
    const reply = context.switchToHttp().getResponse<FastifyReply>();
    const ifNoneMatch = reply.request.headers['if-none-match'];
    return next.handle().pipe(
      map(({ json, cacheStatus }) => {
        const etag = etagOf(json);
        reply.headers({ etag, 'cache-status': cacheStatus, 'cache-control': 'no-cache' });
        if (ifNoneMatch !== undefined && matchesIfNoneMatch(ifNoneMatch, etag)) {
          return void reply.status(HttpStatus.NOT_MODIFIED);
        }
        reply.type(JSON_TYPE);
        return json;
      }),
    );
  }
}
