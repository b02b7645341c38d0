import { Inject, SetMetadata, UseInterceptors } from '@nestjs/common';
import type { DefinedCache } from '../../cache/typed/define-cache.js';
import type { KeySource } from '../../support/http.js';
import { markOnce } from '../support/wiring.js';
import { CacheInterceptor } from './cache.interceptor.js';
import { cacheToken } from '../../cache/cache-registry.js';
import { AVALANCHE, BREAKDOWN, CACHED, type CachedMark, PENETRATION } from './cached-routes.js';
import {
  type AvalancheDefences,
  type BreakdownDefences,
  checkedConsistency,
  type PenetrationDefences,
  type ReadOptions,
} from '../../cache/read-policy.js';

export interface CachedOptions extends ReadOptions {
  /** Default: the path parameter `id`. The answer must depend on nothing but this key. */
  key?: KeySource;
  /**
   * Default `no-cache`: browsers and proxies ask again each time, so the staleness bound holds for
   * them too.
   */
  cacheControl?: string;
  /**
   * Declares that the handler returns exactly what the cache's loader returns for the key. Without
   * it, a route is not cached if it shares its cache with another route, or if it has inputs
   * besides its key.
   */
  sameAsLoader?: boolean;
}

/** Answers the route from a cache. The handler may run on a miss; 404 or `null` means absent. */
export function Cached(named: string | DefinedCache, options: CachedOptions = {}): MethodDecorator {
  const cache = typeof named === 'string' ? named : named.name;
  const { key = 'id', cacheControl, sameAsLoader = false } = options;
  const consistency = checkedConsistency(options.consistency);
  return (controller, method, descriptor) => {
    // Each method gets its own metadata object, because the fast path identifies a route by it.
    const interceptor = CacheInterceptor;
    const mark: CachedMark = { cache, key, cacheControl, consistency, sameAsLoader, interceptor };
    markOnce(CACHED, mark, '@Cached()')(controller, method, descriptor);
    UseInterceptors(interceptor)(controller, method, descriptor);
  };
}

// Each decorator turns on all of its defences, except those given as `false`.

export function Penetration(defences?: Partial<PenetrationDefences>): MethodDecorator {
  return SetMetadata(PENETRATION, { bloomFilter: true, cacheAbsent: true, ...defences });
}

export function Breakdown(defences?: Partial<BreakdownDefences>): MethodDecorator {
  return SetMetadata(BREAKDOWN, { singleFlight: true, lease: true, ...defences });
}

export function Avalanche(defences?: Partial<AvalancheDefences>): MethodDecorator {
  return SetMetadata(AVALANCHE, { jitter: true, localCache: true, gate: true, ...defences });
}

/** Injects the `Cache` that `BreakwaterModule.forFeature` declared under this name. */
export function InjectCache(name: string): PropertyDecorator & ParameterDecorator {
  return Inject(cacheToken(name));
}
