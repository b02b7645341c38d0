import {
  type CallHandler,
  type ExecutionContext,
  HttpException,
  HttpStatus,
  Inject,
  Injectable,
  type NestInterceptor,
  Optional,
} from '@nestjs/common';
import { catchError, defer, from, lastValueFrom, Observable } from 'rxjs';
import { announceRetry } from '../../support/breakwater.exception.js';
import { Clock } from '../../support/clock.js';
import { endOfTurn, respondUncached, respondWithValue } from './respond.js';
import type { HttpRequest, HttpResponse } from '../../support/http.js';
import { imported } from '../wiring.js';
import { type CachedRoute, CachedRoutes, type RouteRead } from './cached-routes.js';
import { NotCacheable } from '../../core/errors.js';
import type { Handler } from '../../caches/load-scope.js';
import { UnmetClass } from '../../caches/values/exact-codec.js';

/** Hands a `@Cached` route to its cache. A miss runs the cache's loader, or else the handler. */
@Injectable()
export class CacheInterceptor implements NestInterceptor {
  private readonly routes: CachedRoutes;
  private readonly clock: Clock;

  constructor(
    @Optional() @Inject(CachedRoutes) routes?: CachedRoutes,
    @Optional() @Inject(Clock) clock?: Clock,
  ) {
    this.routes = imported(routes, '@Cached()', 'BreakwaterModule');
    this.clock = clock!;
  }

  intercept(context: ExecutionContext, next: CallHandler): Observable<unknown> {
    const route = this.routes.of(context.getHandler(), context.getClass());
    if (!route) return next.handle();
    const request = context.getArgByIndex<HttpRequest>(0);
    const response = context.getArgByIndex<HttpResponse>(1);
    const read = route.readFor(request, response);
    if (!read) return next.handle();
    if (route.respond !== respondWithValue)
      return this.answer(route, read, request, response, next);
    return defer(() => this.answer(route, read, request, response, next)).pipe(
      catchError(async (error: unknown) => {
        if (!(error instanceof UnmetClass)) throw error;
        // Another instance stored the entry. One more load shows this one its classes.
        const { loads, load } = route.cache.settings;
        const value =
          loads === 'nothing'
            ? await runHandler(next)
            : (await load([read.entryId])).get(read.entryId);
        error.learnFrom(value);
        return respondUncached(route, read.key, value, response);
      }),
    );
  }

  private answer(
    route: CachedRoute,
    read: RouteRead,
    request: HttpRequest,
    response: HttpResponse,
    next: CallHandler,
  ): Observable<unknown> {
    const { cache, respond } = route;
    const { key, entryId, policy } = read;

    const now = this.clock.now();
    const local = cache.peek(entryId, policy, now);
    if (local) return atEndOfTurn(respond(route, key, local, now, request, response));

    const handler = cache.settings.loads === 'nothing' ? handlerFor(read, next) : undefined;
    return from(
      cache.read(entryId, policy, handler).then(
        (answer) => respond(route, key, answer, this.clock.now(), request, response),
        (error: unknown) =>
          respondUncached(
            route,
            key,
            NotCacheable.unwrap(announceRetry(error, response)),
            response,
          ),
      ),
    );
  }
}

/** Emits the body at the end of this turn. RxJS's `from` would cost each hit two more promises. */
function atEndOfTurn(body: unknown): Observable<unknown> {
  return new Observable((subscriber) => {
    void endOfTurn().then(() => {
      subscriber.next(body);
      subscriber.complete();
    });
  });
}

/**
 * The handler sees the key as the client typed it. If parsing changed that, its answer is not
 * stored. Otherwise its 404 for `Foo` could be served for `foo`.
 */
function handlerFor({ isRespelt }: RouteRead, next: CallHandler): Handler {
  const handler: Handler = () => runHandler(next);
  if (isRespelt) handler.unsharedBecause = 'the request spelt its key in another way than parseKey';
  return handler;
}

async function runHandler(next: CallHandler): Promise<unknown> {
  try {
    return (await lastValueFrom(next.handle())) ?? null;
  } catch (error) {
    if (error instanceof HttpException && error.getStatus() === HttpStatus.NOT_FOUND) return null;
    throw error;
  }
}
