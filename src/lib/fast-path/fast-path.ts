import type { INestApplication } from '@nestjs/common';
import { type CachedRoute, CachedRoutes, type RouteRead } from '../nest/routes/cached-routes.js';
import { respond } from '../nest/routes/respond.js';
import { Clock } from '../support/clock.js';
import { endOfTurn } from '../nest/support/end-of-turn.js';
import type { HttpRequest, HttpResponse } from '../support/http.js';
import { THROTTLED, Throttles } from '../throttle/throttles.js';
import { shortcutTo } from './shortcut.js';

type FastifyHandler = (request: HttpRequest, reply: HttpResponse) => unknown;

interface Router {
  get(path: string, ...handlers: FastifyHandler[]): unknown;
}

/**
 * Answers the local hits of `@Cached` routes without entering Nest's pipeline. Fastify only; call
 * it before `app.listen()`. Fastify's own hooks still run, because only the route's handler is
 * replaced.
 */
export function enableFastPath(app: INestApplication): void {
  const adapter = app.getHttpAdapter();
  if (adapter.getType() !== 'fastify') throw new Error('The fast path needs the Fastify adapter.');
  const routes = app.get(CachedRoutes);
  const clock = app.get(Clock);

  const inFrontOf = (pipeline: FastifyHandler, method: object): FastifyHandler => {
    const throttled = Reflect.hasMetadata(THROTTLED, method);
    const throttle = throttled ? app.get(Throttles).of(method) : undefined;
    const handler: FastifyHandler = (request, reply) => {
      const route = routes.of(method);
      if (!route) return pipeline(request, reply);
      const now = clock.now();
      const read = localHit(route, request, reply, now);
      // Neither check counts or charges anything unless it passes, so Nest's pipeline does not
      // count the request twice.
      if (!read || throttle?.admitNow(request, reply) === false) {
        return pipeline(request, reply);
      }
      const answer = route.cache.peek(read.entryId, read.policy, now)!;
      const body = respond(route, read.key, answer, now, request, reply);
      return endOfTurn().then(() => body);
    };
    // The adapter reads the route's version and options from its handler. Ours inherits them.
    return Object.setPrototypeOf(handler, pipeline);
  };

  // Fastify's `onRoute` hook would not work. It gets a wrapped handler, from which we cannot find
  // the controller method.
  const router = adapter as unknown as Router;
  const addRoute = router.get.bind(router);
  router.get = (path, ...pipelines) =>
    addRoute(
      path,
      ...pipelines.map((pipeline) => {
        const method = shortcutTo(app, pipeline, path);
        return method ? inFrontOf(pipeline, method) : pipeline;
      }),
    );
}

/** Returns undefined for a miss, a 404 or a malformed key. Nest's pipeline answers those. */
function localHit(
  route: CachedRoute,
  request: HttpRequest,
  reply: HttpResponse,
  now: number,
): RouteRead | undefined {
  try {
    const read = route.readFor(request, reply);
    if (!read || !route.cache.answersAtOnce(read.policy)) return undefined;
    return route.cache.local.inspect(read.entryId, now)?.content.kind === 'found'
      ? read
      : undefined;
  } catch {
    return undefined;
  }
}
