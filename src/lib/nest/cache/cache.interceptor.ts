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
import { from, lastValueFrom, Observable } from 'rxjs';
import { announceRetry } from '../../support/breakwater.exception.js';
import { Clock } from '../../support/clock.js';
import { endOfTurn } from '../support/end-of-turn.js';
import { type HttpRequest, type HttpResponse, readKey } from '../../support/http.js';
import { imported } from '../support/wiring.js';
import { CachedRoutes } from './cached-routes.js';
import { NotCacheable } from '../../cache/loading/not-cacheable.js';
import { respondUncached } from './respond.js';

/** Hands a `@Cached` route to its cache, with the handler as the way to load a miss. */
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
    const route = this.routes.of(context.getHandler());
    if (!route) return next.handle();
    const request = context.getArgByIndex<HttpRequest>(0);
    const response = context.getArgByIndex<HttpResponse>(1);
    const { cache, respond } = route;
    const policy = route.policyFor(request);
    // Parse the key here. Pipes run after interceptors, too late to keep a malformed key away from
    // Redis and the database.
    const rawKey = readKey(route.key, request) ?? '';
    const key = cache.parseKey(rawKey);

    const now = this.clock.now();
    const local = cache.peek(key, policy, now);
    if (local) return atEndOfTurn(respond(route, key, local, now, request, response));

    // The handler sees the key as the client typed it, so we use it only if parsing changed
    // nothing. Otherwise its 404 for `Foo` could be cached under `foo`.
    const handler =
      rawKey === key && !cache.settings.isDefined ? () => runHandler(next) : undefined;
    return from(
      cache.read(key, policy, handler).then(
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

async function runHandler(next: CallHandler): Promise<unknown> {
  try {
    return await lastValueFrom(next.handle());
  } catch (error) {
    if (error instanceof HttpException && error.getStatus() === HttpStatus.NOT_FOUND) return null;
    throw error;
  }
}
