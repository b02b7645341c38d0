import { Inject, Injectable, Logger, Optional, type Type } from '@nestjs/common';
import { HEADERS_METADATA } from '@nestjs/common/constants.js';
import { ApplicationConfig, DiscoveryService, ModulesContainer } from '@nestjs/core';
import { Switches } from '../../support/defences.js';
import {
  type HttpRequest,
  type HttpResponse,
  type KeySource,
  readKey,
} from '../../support/http.js';
import { OnceLog } from '../../support/logs.js';
import { markedProviderMethods, type MarkedRoute, markedRoutes } from '../wiring.js';
import { CacheFactory } from '../../caches/cache-factory.js';
import { CacheRegistry } from '../../caches/cache-registry.js';
import type { Cache } from '../../caches/cache.js';
import { audienceOf, Callers } from '../../caches/callers.js';
import type { Codec } from '../../caches/values/codec.js';
import { entryIdOf } from '../../core/copies/entry-id.js';
import {
  EVERY_DEFENCE,
  type ReadDefences,
  type ReadOptions,
  type ReadPolicy,
  resolvePolicy,
} from '../../core/read-request.js';
import { exactCodec } from '../../caches/values/exact-codec.js';
import { JSON_TYPE, respond, respondWithValue, type Route } from './respond.js';
import {
  checkHandler,
  checkInterceptors,
  checkKey,
  interceptorsOn,
  pathsOf,
} from './route-checks.js';
import { inputOutsideKey, inputsOf } from './route-inputs.js';
import { asksForStrongRead } from './headers.js';

export const CACHED = Symbol('Cached');
export const PENETRATION = Symbol('Penetration');
export const BREAKDOWN = Symbol('Breakdown');
export const AVALANCHE = Symbol('Avalanche');
const DEFENCE_MARKS = [PENETRATION, BREAKDOWN, AVALANCHE];

type Marked = MarkedRoute<CachedMark>;
/** What a miss of a route runs. */
type FilledBy = 'loader' | 'handler';

export interface CachedMark extends ReadOptions {
  cache: string;
  key: KeySource;
  /** Missing for the default. */
  cacheControl: string | undefined;
  sameAsLoader: boolean;
  /**
   * `CacheInterceptor`, so that we can tell it from the host's interceptors. It is passed in
   * because importing it here would create an import cycle.
   */
  interceptor: Type;
}

/** What one request reads. */
export interface RouteRead {
  key: string;
  entryId: string;
  policy: ReadPolicy;
  /** Whether the handler would see another spelling of the key than the one that its entry has. */
  isRespelt: boolean;
}

export interface CachedRoute extends Route {
  /** Gives nothing if this request cannot use the cache. Throws the error of a malformed key. */
  readFor(request: HttpRequest, response: HttpResponse): RouteRead | undefined;
  respond: typeof respondWithValue;
}

/**
 * Reads the decorators once, at boot. So a mistake stops the boot, and a request costs one lookup.
 */
@Injectable()
export class CachedRoutes {
  /** By handler, and then by controller, since controllers may inherit one handler. */
  private readonly routes = new Map<object, Map<Type, CachedRoute | undefined>>();
  private readonly logger = new Logger('Cache');
  private readonly warnings = new OnceLog('Cache');

  constructor(
    private readonly discovery: DiscoveryService,
    private readonly modules: ModulesContainer,
    private readonly app: ApplicationConfig,
    private readonly caches: CacheRegistry,
    private readonly switches: Switches,
    // An app without caches has neither of these, and no cached route gets as far as using them.
    @Optional() @Inject(CacheFactory) private readonly factory?: CacheFactory,
    @Optional() @Inject(Callers) private readonly callers?: Callers,
  ) {}

  /**
   * Returns undefined if the route is not cached, for example because a check at boot refused it.
   * Without `controller`, it also does so if several controllers have this handler.
   */
  of(handler: object, controller?: Type): CachedRoute | undefined {
    const routes = this.routes.get(handler);
    if (controller) return routes?.get(controller);
    return routes?.size === 1 ? routes.values().next().value : undefined;
  }

  /**
   * This cannot run in the constructor, when the caches and global interceptors do not exist yet.
   */
  register(): void {
    for (const { name, handler } of DEFENCE_MARKS.flatMap((key) =>
      markedRoutes(this.discovery, key),
    )) {
      if (Reflect.hasMetadata(CACHED, handler)) continue;
      throw new Error(`${name} names a cache defence but no cache. Add @Cached('name') to it.`);
    }
    for (const { name } of markedProviderMethods(this.discovery, CACHED)) {
      this.logger.warn(
        `@Cached() does nothing on ${name}, which is no HTTP route. Use @Cacheable().`,
      );
    }
    const all = markedRoutes<CachedMark>(this.discovery, CACHED);
    for (const marked of all) {
      const { handler, controller } = marked;
      const routes = this.routes.get(handler) ?? new Map<Type, CachedRoute | undefined>();
      this.routes.set(handler, routes.set(controller, this.resolve(marked, all)));
    }
  }

  private resolve(marked: Marked, all: Marked[]): CachedRoute | undefined {
    const { name, handler, mark } = marked;
    const named = this.caches.get(mark.cache, name);
    const source = mark.sameAsLoader ? 'loader' : named.settings.routesRun;
    const policy = this.policyOf(marked, named, source);
    const paths = pathsOf(marked, this.app, this.modules);
    checkHandler(marked);
    checkKey(name, mark.key, paths);
    const interceptors = interceptorsOn(marked, this.app);
    checkInterceptors(name, interceptors, mark.interceptor, named);

    const obstacle =
      !mark.sameAsLoader &&
      (rivalOf(marked, all, source) ?? inputOutsideKey(marked, mark.key, paths, source));
    if (obstacle) {
      this.logger.warn(
        `${name} does not use the cache "${named.name}", because ${obstacle}. Give it a cache of ` +
          "its own, a key function, and inputs such as @Query() or @Headers('name'). If it always " +
          'answers what the loader gives for its key, say so with @Cached(…, { sameAsLoader: true }).',
      );
    }
    if (obstacle || !this.switches.isOn('cache')) return undefined;

    const isIntercepted = interceptors.length > 1;
    const cache = this.entriesOf(marked, named, source, isIntercepted);
    const headers: { name: string }[] = Reflect.getMetadata(HEADERS_METADATA, handler) ?? [];
    const unlessOwn = (header: string, value: string): string | undefined =>
      headers.some((own) => own.name.toLowerCase() === header) ? undefined : value;
    return {
      cache,
      cacheControl: mark.cacheControl ?? unlessOwn('cache-control', 'no-cache'),
      contentType: unlessOwn('content-type', JSON_TYPE),
      readFor: this.readerOf(marked, cache, policy),
      respond: isIntercepted ? respondWithValue : respond,
    };
  }

  /**
   * Other interceptors must get what the handler or the loader returned. As JSON, an entity would
   * lose its class, and the app's own serialiser would no longer know which fields to hide.
   */
  private entriesOf(
    { name, handler }: Marked,
    cache: Cache,
    source: FilledBy,
    isIntercepted: boolean,
  ): Cache {
    const isExact = isIntercepted && !cache.settings.serialize;
    if (source === 'loader' && !isExact) return cache;
    const route = { name: uniqueName(isExact ? `${name}.exact` : name, cache), handler };
    const codec = isExact ? exactRouteCodec() : undefined;
    return this.factory!.createForRoute(cache, route, source, codec);
  }

  private readerOf(marked: Marked, cache: Cache, usual: ReadPolicy): CachedRoute['readFor'] {
    const { key: keySource } = marked.mark;
    const runsHandler = cache.settings.loads === 'nothing';
    const inputs = runsHandler && typeof keySource !== 'string' ? inputsOf(marked) : undefined;
    const strong: ReadPolicy = { ...usual, consistency: 'strong' };
    return (request, response) => {
      // Parse the key here. Pipes run after interceptors, too late to keep a malformed key away
      // from Redis and the database.
      const rawKey = readKey(keySource, request) ?? '';
      const key = cache.parseKey(rawKey);
      const policy = asksForStrongRead(request.headers) ? strong : usual;
      if (!runsHandler) return { key, entryId: cache.entryIdFor(key), policy, isRespelt: false };
      try {
        const tenant = this.callers!.tenant();
        return {
          key,
          entryId: entryIdOf(key, audienceOf(tenant, inputs?.(request, response))),
          // The filter's keys were listed with no tenant, so it may lack the rows of this one.
          policy: tenant === undefined ? policy : { ...policy, bloomFilter: false },
          // An entry whose id holds the inputs belongs to this very spelling.
          isRespelt: rawKey !== key && !inputs,
        };
      } catch {
        this.warnings.warn(
          `A request to ${marked.name} is not cached, because its tenant or one of its inputs ` +
            'could not be read, or is not plain data.',
        );
        return undefined;
      }
    };
  }

  /** Every defence that the cache has, unless the route's decorators say otherwise. */
  private policyOf({ name, handler, mark }: Marked, cache: Cache, source: FilledBy): ReadPolicy {
    // The filter lists the loader's keys. A handler may answer for others too, such as `me`.
    const bloomFilter = Boolean(cache.filter) && source === 'loader';
    const asked: Partial<ReadDefences> = Object.assign(
      { ...EVERY_DEFENCE, bloomFilter, ...cache.settings.defences },
      ...DEFENCE_MARKS.map((key) => Reflect.getMetadata(key, handler)),
    );
    if (asked.bloomFilter && !cache.filter) {
      throw new Error(
        `${name} asks for a Bloom filter, but the cache "${cache.name}" cannot list its keys. ` +
          'Give it `listKeys` (or `keys`, if it is declared by name), or use @Penetration({ bloomFilter: false }).',
      );
    }
    const { consistency, keepLocally } = mark;
    return { ...resolvePolicy(asked, this.switches), consistency, keepLocally };
  }
}

function exactRouteCodec(): Codec {
  const exact = exactCodec();
  // A loader says "absent" with `undefined`, which to a method is a value like any other.
  return { ...exact, encode: (value) => exact.encode(value ?? null) };
}

/** Gives the reason, if there is one, why the route would get another route's answers. */
function rivalOf(route: Marked, all: Marked[], source: FilledBy): string | undefined {
  const rivals = all.filter(
    (other) =>
      other !== route &&
      (source === 'loader'
        ? other.mark.cache === route.mark.cache
        : // One controller in two modules has two sets of providers, and a request does not say which.
          other.handler === route.handler && other.controller === route.controller),
  );
  if (rivals.length === 0) return undefined;
  const names = rivals.map(({ name }) => name).join(', ');
  return `it shares it with ${names}, which may answer in another shape`;
}

/** Two controllers may have one name, as two versions of an API often do. */
function uniqueName(name: string, cache: Cache): string {
  let unique = name;
  while (cache.routes.some(({ settings }) => settings.route!.name === unique)) unique += '_';
  return unique;
}
