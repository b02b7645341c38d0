import { Injectable, Logger, type Type } from '@nestjs/common';
import { HEADERS_METADATA } from '@nestjs/common/constants.js';
import { ApplicationConfig, DiscoveryService, ModulesContainer } from '@nestjs/core';
import { Switches } from '../../support/defences.js';
import type { HttpRequest, KeySource } from '../../support/http.js';
import { findAsyncContext } from '../methods/cacheable-methods.js';
import { markedProviderMethods, type MarkedRoute, markedRoutes } from '../support/wiring.js';
import { CacheRegistry } from '../../cache/cache-registry.js';
import type { Cache } from '../../cache/cache.js';
import {
  EVERY_DEFENCE,
  type ReadDefences,
  type ReadOptions,
  type ReadPolicy,
  resolvePolicy,
} from '../../cache/read-policy.js';
import { JSON_TYPE, respond, respondWithValue } from './respond.js';
import {
  checkHandler,
  checkInterceptors,
  checkKey,
  interceptorsOn,
  pathsOf,
} from './route-checks.js';
import { type Doubt, doubtAbout } from './route-inputs.js';
import { asksForStrongRead } from './strong-request.js';

export const CACHED = Symbol('Cached');
export const PENETRATION = Symbol('Penetration');
export const BREAKDOWN = Symbol('Breakdown');
export const AVALANCHE = Symbol('Avalanche');
const DEFENCE_MARKS = [PENETRATION, BREAKDOWN, AVALANCHE];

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

export interface CachedRoute extends Pick<CachedMark, 'key'> {
  cache: Cache;
  /** Each is missing if the route's own `@Header()` sets it. */
  cacheControl: string | undefined;
  contentType: string | undefined;
  /** The route's defences, and the consistency that the route or the request asks for. */
  policyFor(request: HttpRequest): ReadPolicy;
  respond: typeof respondWithValue;
}

/**
 * Reads the decorators once, at boot. So a mistake stops the boot, and a request costs one lookup.
 */
@Injectable()
export class CachedRoutes {
  private readonly routes = new Map<object, CachedRoute>();
  private readonly logger = new Logger('Cache');

  constructor(
    private readonly discovery: DiscoveryService,
    private readonly modules: ModulesContainer,
    private readonly app: ApplicationConfig,
    private readonly caches: CacheRegistry,
    private readonly switches: Switches,
  ) {}

  /**
   * Returns undefined if the route is not cached, for example because a check at boot refused it.
   */
  of(handler: object): CachedRoute | undefined {
    return this.routes.get(handler);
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
    const asyncContext = findAsyncContext(this.discovery);
    for (const marked of all) {
      const { mark } = marked;
      const paths = pathsOf(marked, this.app, this.modules);
      const route = this.resolve(marked, paths);
      const sameCache = all.filter((other) => other.mark.cache === mark.cache);
      if (!mark.sameAsLoader) {
        const doubt = doubtAbout(marked, mark.key, { paths, sameCache, asyncContext });
        if (doubt) this.warn(marked, doubt);
        if (doubt?.isCertain) continue;
        const runsHandler = !route.cache.settings.isDefined;
        if (runsHandler && typeof mark.key !== 'string') route.cache.origin.trial.compareRows();
      }
      // Controllers that inherit a handler share its route. If one of them needs a decoded value
      // instead of JSON text, they all get the value.
      if (this.of(marked.handler)?.respond === respondWithValue) continue;
      if (this.switches.isOn('cache')) this.routes.set(marked.handler, route);
    }
  }

  private warn(route: MarkedRoute<CachedMark>, doubt: Doubt): void {
    const { cache } = route.mark;
    const verdict = doubt.isCertain
      ? `does not use the cache "${cache}", because ${doubt.cause}. Give it a cache of its own and a key that covers every input`
      : `uses the cache "${cache}", but ${doubt.cause}. Check that its key covers that`;
    this.logger.warn(
      `${route.name} ${verdict}. If it always answers what the loader gives for its key, ` +
        'say so with @Cached(…, { sameAsLoader: true }).',
    );
  }

  private resolve(marked: MarkedRoute<CachedMark>, paths: string[]): CachedRoute {
    const { name, handler, mark } = marked;
    const cache = this.caches.get(mark.cache, name);
    const asked: Partial<ReadDefences> = Object.assign(
      cache.settings.isDefined
        ? { ...EVERY_DEFENCE, bloomFilter: Boolean(cache.filter), ...cache.settings.defences }
        : {},
      ...DEFENCE_MARKS.map((key) => Reflect.getMetadata(key, handler)),
    );
    if (asked.bloomFilter && !cache.filter) {
      throw new Error(
        `${name} asks for a Bloom filter, but the cache "${cache.name}" cannot list its keys. ` +
          'Give it `keys`, or use @Penetration({ bloomFilter: false }).',
      );
    }
    checkHandler(marked);
    checkKey(name, mark.key, paths);
    const interceptors = interceptorsOn(marked, this.app);
    checkInterceptors(name, interceptors, mark.interceptor, cache);

    const usual = { ...resolvePolicy(asked, this.switches), consistency: mark.consistency };
    const strong: ReadPolicy = { ...usual, consistency: 'strong' };
    const headers: { name: string }[] = Reflect.getMetadata(HEADERS_METADATA, handler) ?? [];
    const unlessOwn = (header: string, value: string): string | undefined =>
      headers.some((own) => own.name.toLowerCase() === header) ? undefined : value;
    return {
      cache,
      key: mark.key,
      cacheControl: mark.cacheControl ?? unlessOwn('cache-control', 'no-cache'),
      contentType: unlessOwn('content-type', JSON_TYPE),
      policyFor: (request) => (asksForStrongRead(request.headers) ? strong : usual),
      respond: interceptors.length > 1 ? respondWithValue : respond,
    };
  }
}
