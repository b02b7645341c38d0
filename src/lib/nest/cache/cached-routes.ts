import { Injectable, type Type } from '@nestjs/common';
import { ApplicationConfig, DiscoveryService, ModulesContainer } from '@nestjs/core';
import { Switches } from '../../support/defences.js';
import type { HttpRequest, KeySource } from '../../support/http.js';
import { type MarkedRoute, markedRoutes } from '../support/wiring.js';
import { CacheRegistry } from '../../cache/cache-registry.js';
import type { Cache } from '../../cache/cache.js';
import {
  type ReadDefences,
  type ReadOptions,
  type ReadPolicy,
  resolvePolicy,
} from '../../cache/read-policy.js';
import { respond, respondWithValue } from './respond.js';
import {
  checkHandler,
  checkInterceptors,
  checkKey,
  interceptorsOn,
  pathsOf,
} from './route-checks.js';
import { asksForStrongRead } from './strong-request.js';

export const CACHED = Symbol('Cached');
export const PENETRATION = Symbol('Penetration');
export const BREAKDOWN = Symbol('Breakdown');
export const AVALANCHE = Symbol('Avalanche');
const DEFENCE_MARKS = [PENETRATION, BREAKDOWN, AVALANCHE];

export interface CachedMark extends ReadOptions {
  cache: string;
  key: KeySource;
  cacheControl: string;
  /** Ours, to tell it from the host's. It needs this file, so this file cannot import it. */
  interceptor: Type;
}

export interface CachedRoute extends Pick<CachedMark, 'key' | 'cacheControl'> {
  cache: Cache;
  /** The route's defences, and the consistency that the route or the request asks for. */
  policyFor(request: HttpRequest): ReadPolicy;
  respond: typeof respondWithValue;
}

/** Reads the decorators once, at boot, so that a mistake stops it and a request costs one lookup. */
@Injectable()
export class CachedRoutes {
  private readonly routes = new Map<object, CachedRoute>();

  constructor(
    private readonly discovery: DiscoveryService,
    private readonly modules: ModulesContainer,
    private readonly app: ApplicationConfig,
    private readonly caches: CacheRegistry,
    private readonly switches: Switches,
  ) {}

  /** Nothing when caching is switched off. */
  of(handler: object): CachedRoute | undefined {
    return this.routes.get(handler);
  }

  /** Not in the constructor: the caches and the global interceptors are not there yet. */
  register(): void {
    for (const { name, handler } of DEFENCE_MARKS.flatMap((key) =>
      markedRoutes(this.discovery, key),
    )) {
      if (Reflect.hasMetadata(CACHED, handler)) continue;
      throw new Error(`${name} names a cache defence but no cache. Add @Cached('name') to it.`);
    }
    for (const marked of markedRoutes<CachedMark>(this.discovery, CACHED)) {
      const route = this.resolve(marked);
      // Controllers that inherit a handler share its route. A value suits them all; bytes do not.
      if (this.of(marked.handler)?.respond === respondWithValue) continue;
      if (this.switches.isOn('cache')) this.routes.set(marked.handler, route);
    }
  }

  private resolve(marked: MarkedRoute<CachedMark>): CachedRoute {
    const { name, handler, mark } = marked;
    const cache = this.caches.get(mark.cache, name);
    const asked: Partial<ReadDefences> = Object.assign(
      {},
      ...DEFENCE_MARKS.map((key) => Reflect.getMetadata(key, handler)),
    );
    if (asked.bloomFilter && !cache.filter) {
      throw new Error(
        `${name} asks for a Bloom filter, but the cache "${cache.name}" cannot list its keys. ` +
          'Give it `keys`, or use @Penetration({ bloomFilter: false }).',
      );
    }
    checkHandler(marked);
    checkKey(name, mark.key, pathsOf(marked, this.app, this.modules));
    const interceptors = interceptorsOn(marked, this.app);
    checkInterceptors(name, interceptors, mark.interceptor, cache);

    const usual = { ...resolvePolicy(asked, this.switches), consistency: mark.consistency };
    const strong: ReadPolicy = { ...usual, consistency: 'strong' };
    return {
      cache,
      key: mark.key,
      cacheControl: mark.cacheControl,
      policyFor: ({ headers }) => (asksForStrongRead(headers) ? strong : usual),
      respond: interceptors.length > 1 ? respondWithValue : respond,
    };
  }
}
