// Checks at boot that one stored answer is right for every caller who passes the route's guards.
import { RequestMethod, type Type } from '@nestjs/common';
import {
  HOST_METADATA,
  INTERCEPTORS_METADATA,
  METHOD_METADATA,
  MODULE_PATH,
  PATH_METADATA,
  REDIRECT_METADATA,
  RENDER_METADATA,
  RESPONSE_PASSTHROUGH_METADATA,
  ROUTE_ARGS_METADATA,
  SSE_METADATA,
} from '@nestjs/common/constants.js';
import { RouteParamtypes } from '@nestjs/common/enums/route-paramtypes.enum.js';
import type { ApplicationConfig, ModulesContainer } from '@nestjs/core';
import type { KeySource } from '../../support/http.js';
import type { MarkedRoute } from '../wiring.js';
import type { Cache } from '../../caches/cache.js';

type Route = MarkedRoute<unknown>;

/** Matched by name, because the second class exists only since Nest 12. */
const SERIALIZERS = new Set(['ClassSerializerInterceptor', 'StandardSchemaSerializerInterceptor']);
const NOT_JSON = [REDIRECT_METADATA, RENDER_METADATA, SSE_METADATA];
/** `:name`, but neither an escaped colon nor the `(?:` of a pattern. */
const PARAMETER = /(?<![\\:?]):(\w+)/g;

export function checkHandler({ name, controller, method, handler }: Route): void {
  if (Reflect.getMetadata(METHOD_METADATA, handler) !== RequestMethod.GET) {
    throw new Error(
      `${name} is not a @Get() route, and a hit would skip it. Take @Cached() off, or use @Cacheable().`,
    );
  }
  const parameters = Object.keys(
    Reflect.getMetadata(ROUTE_ARGS_METADATA, controller, method) ?? {},
  );
  const sendsByItself =
    parameters.some((parameter) => parameter.startsWith(`${RouteParamtypes.RESPONSE}:`)) &&
    !Reflect.getMetadata(RESPONSE_PASSTHROUGH_METADATA, controller, method);
  if (sendsByItself || NOT_JSON.some((key) => Reflect.hasMetadata(key, handler))) {
    throw new Error(
      `${name} has @Cached(), which stores what a handler returns, as JSON. ` +
        'Return the value, without @Res(), @Render(), @Redirect() or @Sse().',
    );
  }
}

/** Every pattern that leads to the route, with its host and all of its prefixes. */
export function pathsOf(route: Route, app: ApplicationConfig, modules: ModulesContainer): string[] {
  const parts: (string | string[] | undefined)[] = [
    Reflect.getMetadata(HOST_METADATA, route.controller),
    app.getGlobalPrefix(),
    Reflect.getMetadata(MODULE_PATH + modules.applicationId, route.module),
    Reflect.getMetadata(PATH_METADATA, route.controller),
    Reflect.getMetadata(PATH_METADATA, route.handler),
  ];
  return parts.reduce<string[]>(
    (paths, part = '') => paths.flatMap((path) => [part].flat().map((one) => `${path}/${one}`)),
    [''],
  );
}

export function checkKey(route: string, key: KeySource, paths: string[]): void {
  if (typeof key !== 'string') return;
  for (const path of paths) {
    const parameters = Array.from(path.matchAll(PARAMETER), ([, name]) => name);
    if (!parameters.includes(key)) {
      throw new Error(
        `${route} is cached by :${key}, which its path lacks. ` +
          "Give @Cached() a parameter that it has, as { key: 'name' }, or { key: (request) => … }.",
      );
    }
    const other = parameters.find((name) => name !== key);
    if (other) {
      throw new Error(
        `${route} is cached by :${key} alone, so every :${other} would get the same answer. ` +
          'Give @Cached() the whole key, as { key: (request) => … }.',
      );
    }
  }
}

/** The classes of a route's interceptors, from the outside in. */
export function interceptorsOn(
  { controller, handler }: { controller: object; handler: object },
  app: ApplicationConfig,
): Type[] {
  const interceptors: object[] = [
    ...app.getGlobalInterceptors(),
    ...app.getGlobalRequestInterceptors().map(({ metatype }) => metatype),
    ...[controller, handler].flatMap((on) => Reflect.getMetadata(INTERCEPTORS_METADATA, on) ?? []),
  ];
  return interceptors.map((one) => (typeof one === 'function' ? one : one.constructor) as Type);
}

export function checkInterceptors(route: string, all: Type[], ours: Type, cache: Cache): void {
  const inner = all[all.indexOf(ours) + 1];
  if (inner) {
    throw new Error(
      `${route} has ${inner.name} inside @Cached(), where it would see some misses and no hits. ` +
        'Write its decorator below @Cached(): Nest applies them from the bottom up.',
    );
  }
  const serializer = all.find(isSerializer);
  if (serializer && !cache.settings.serialize) {
    throw new Error(
      `${route} is cached as JSON before ${serializer.name} sees it, hidden fields and all. ` +
        `Give the cache "${cache.name}" a function that does the same, such as ` +
        '`serialize: instanceToPlain` or `serialize: (value) => schema.parse(value)`.',
    );
  }
}

function isSerializer(type: Type | null): boolean {
  return type !== null && (SERIALIZERS.has(type.name) || isSerializer(Object.getPrototypeOf(type)));
}
