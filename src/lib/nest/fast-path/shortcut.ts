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
import { CacheInterceptor } from '../cache/cache.interceptor.js';
import { CACHED } from '../cache/cached-routes.js';
import { interceptorsOn } from '../cache/route-checks.js';
import { ThrottleGuard } from '../throttle/throttle.guard.js';

/** Nest has no public way to ask what applies to a route. The tests hold these to its version. */
interface NestInternals {
  config: ApplicationConfig;
  middlewareContainer: MiddlewareContainer;
}

const RESPONSE_METADATA = { [HEADERS_METADATA]: '@Header()', [HTTP_CODE_METADATA]: '@HttpCode()' };

/**
 * The `@Cached` controller method behind a route that Nest has named `Controller.method`. Throws if
 * anything else applies to the route, since that may be somebody's authentication.
 */
export function shortcutTo(app: INestApplication, name: string, url: string): object | undefined {
  const namesakes = app
    .get(DiscoveryService)
    .getControllers()
    .flatMap(({ metatype }) => {
      const [controllerName, methodName = ''] = name.split('.');
      const method: object | undefined = metatype?.prototype[methodName];
      return method && metatype && metatype.name === controllerName
        ? [{ controller: metatype, method }]
        : [];
    });
  const route = namesakes.find(({ method }) => Reflect.hasMetadata(CACHED, method));
  if (!route) return undefined;

  const internals = app as unknown as NestInternals;
  const obstacles = [
    ...(namesakes.length > 1 ? ['another controller of the same name'] : []),
    ...enhancersOf(route.controller, route.method, internals.config),
    ...middlewareOn(url, internals),
  ];
  if (obstacles.length === 0) return route.method;
  throw new Error(
    `The fast path cannot answer for ${name}, because it would bypass ${obstacles.join(' and ')}. ` +
      'Take that off the route, or leave the fast path off.',
  );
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

/** Errs towards yes: a pattern covers all below it, and a parameter or wildcard matches anything. */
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
