import { type INestApplication, RequestMethod, type Type } from '@nestjs/common';
import {
  GUARDS_METADATA,
  HEADERS_METADATA,
  HOST_METADATA,
  HTTP_CODE_METADATA,
} from '@nestjs/common/constants.js';
import type { RouteInfo } from '@nestjs/common/interfaces/index.js';
import { type ApplicationConfig, DiscoveryService } from '@nestjs/core';
import type { MiddlewareContainer } from '@nestjs/core/middleware/container.js';
import { CacheInterceptor } from '../nest/routes/cache.interceptor.js';
import {
  type CachedRoute,
  CachedRoutes,
  type RouteRead,
  CACHED,
} from '../nest/routes/cached-routes.js';
import { respond, endOfTurn } from '../nest/routes/respond.js';
import { interceptorsOn } from '../nest/routes/route-checks.js';
import { markedRoutes } from '../nest/wiring.js';
import { Clock } from '../support/clock.js';
import type { HttpRequest, HttpResponse } from '../support/http.js';
import { ThrottleGuard } from '../throttle/throttle.guard.js';
import { THROTTLED, Throttles } from '../throttle/throttles.js';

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

/**
 * Nest has no public way to ask what applies to a route. The tests check these on each major
 * version.
 */
interface NestInternals {
  config: ApplicationConfig;
  middlewareContainer: MiddlewareContainer;
}

const RESPONSE_METADATA = { [HEADERS_METADATA]: '@Header()', [HTTP_CODE_METADATA]: '@HttpCode()' };

/**
 * Finds the `@Cached` controller method behind the handler that Nest made for a route. Throws if
 * another guard, interceptor or middleware applies to the route. The fast path would skip it, and
 * it may be the app's authentication.
 */
function shortcutTo(app: INestApplication, pipeline: object, url: string): object | undefined {
  // Nest copies a method's metadata to its pipeline.
  const mark: unknown = Reflect.getMetadata(CACHED, pipeline);
  if (!mark) return undefined;
  // Controllers that inherit one method share its mark, so all of them must be free of obstacles.
  const routes = markedRoutes(app.get(DiscoveryService), CACHED).filter(
    (route) => route.mark === mark,
  );
  const internals = app as unknown as NestInternals;
  for (const { name, controller, handler } of routes) {
    const obstacles = [
      ...enhancersOf(controller, handler, internals.config),
      ...middlewareOn(url, internals),
    ];
    if (obstacles.length === 0) continue;
    throw new Error(
      `The fast path cannot answer for ${name}, because it would bypass ${obstacles.join(' and ')}. ` +
        'Take that off the route, or leave the fast path off.',
    );
  }
  return routes[0]?.handler;
}

function enhancersOf(controller: object, method: object, config: ApplicationConfig): string[] {
  const guards: object[] = [
    ...config.getGlobalGuards(),
    ...config.getGlobalRequestGuards().map(({ metatype }) => metatype),
    ...[controller, method].flatMap((target) => Reflect.getMetadata(GUARDS_METADATA, target) ?? []),
  ];
  const interceptors = interceptorsOn({ controller, handler: method }, config);
  return [
    ...guards.filter((guard) => guard !== ThrottleGuard).map(described('guard')),
    ...interceptors.filter((each) => each !== CacheInterceptor).map(described('interceptor')),
    ...(Reflect.getMetadata(HOST_METADATA, controller) ? ["the controller's host filter"] : []),
    ...Object.entries(RESPONSE_METADATA)
      .filter(([key]) => Reflect.hasMetadata(key, method))
      .map(([, decorator]) => decorator),
  ];
}

function middlewareOn(url: string, { config, middlewareContainer }: NestInternals): string[] {
  // -1 is the method that Nest gives to `forRoutes('a path')`.
  const reaches = ({ path, method }: RouteInfo): boolean =>
    [RequestMethod.GET, RequestMethod.ALL, -1].includes(method) &&
    [path, `${config.getGlobalPrefix()}/${path}`].some((pattern) => mayMatch(pattern, url));
  return [...middlewareContainer.getConfigurations().values()]
    .flatMap((ofModule) => [...ofModule])
    .filter(({ forRoutes }) => (forRoutes as RouteInfo[]).some(reaches))
    .flatMap(({ middleware }) => [middleware as Type].flat().map(described('middleware')));
}

/**
 * When in doubt, returns true. A pattern covers every path below it, and a parameter or wildcard
 * matches anything.
 */
function mayMatch(pattern: string, url: string): boolean {
  const segments = url.split('/').filter(Boolean);
  return pattern
    .split('/')
    .filter(Boolean)
    .every((wanted, index) => {
      const segment = segments[index] ?? '';
      return /[:*{(]/.test(wanted + segment) || wanted === segment;
    });
}

function described(kind: string): (enhancer: object) => string {
  return (enhancer) =>
    `the ${kind} ${typeof enhancer === 'function' ? enhancer.name : enhancer.constructor.name}`;
}
