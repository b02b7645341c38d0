import {
  type CallHandler,
  type ExecutionContext,
  HttpException,
  HttpStatus,
  Injectable,
  type NestInterceptor,
} from '@nestjs/common';
import { from, lastValueFrom, type Observable, of } from 'rxjs';
import { announceRetry } from '../support/breakwater.exception.js';
import { Clock } from '../support/clock.js';
import { type HttpRequest, type HttpResponse, readKey } from '../support/http.js';
import { CachedRoutes } from './cached-routes.js';
import { respond } from './respond.js';

/** Hands a `@Cached` route to its cache, with the handler as the way to load a miss. */
@Injectable()
export class CacheInterceptor implements NestInterceptor {
  constructor(
    private readonly routes: CachedRoutes,
    private readonly clock: Clock,
  ) {}

  intercept(context: ExecutionContext, next: CallHandler): Observable<unknown> {
    const route = this.routes.of(context.getHandler());
    if (!route) return next.handle();
    const request = context.getArgByIndex<HttpRequest>(0);
    const response = context.getArgByIndex<HttpResponse>(1);
    const { cache, policy } = route;
    // Pipes run after interceptors, too late to keep a malformed key from the stores.
    const key = cache.parseKey(readKey(route.key, request) ?? '');

    const now = this.clock.now();
    const local = cache.peek(key, policy, now);
    if (local) return of(respond(route, key, local, now, request, response));

    return from(
      cache
        .read(key, policy, () => runHandler(next))
        .then(
          (answer) => respond(route, key, answer, this.clock.now(), request, response),
          (error: unknown) => {
            throw announceRetry(error, response);
          },
        ),
    );
  }
}

async function runHandler(next: CallHandler): Promise<unknown> {
  try {
    return await lastValueFrom(next.handle());
  } catch (error) {
    if (error instanceof HttpException && error.getStatus() === HttpStatus.NOT_FOUND) return null;
    throw error;
  }
}
