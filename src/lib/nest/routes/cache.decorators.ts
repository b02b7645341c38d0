import { Inject, SetMetadata, UseInterceptors } from '@nestjs/common';
import { z } from 'zod';
import type { DefinedCache } from '../../caches/define-cache.js';
import { checkOptions } from '../../support/options.js';
import type { KeySource } from '../../support/http.js';
import { markOnce } from '../wiring.js';
import { CacheInterceptor } from './cache.interceptor.js';
import { cacheToken } from '../../caches/cache-registry.js';
import { AVALANCHE, BREAKDOWN, CACHED, type CachedMark, PENETRATION } from './cached-routes.js';
import {
  type AvalancheDefences,
  type BreakdownDefences,
  checkedConsistency,
  type PenetrationDefences,
  type ReadDefences,
  type ReadOptions,
} from '../../core/read-request.js';

export interface CachedOptions extends Pick<ReadOptions, 'consistency' | 'keepLocally'> {
  /** The key that writes invalidate. Default: the path parameter `id`. */
  key?: KeySource;
  /**
   * Default `no-cache`: browsers and proxies ask again each time, so the staleness bound holds for
   * them too.
   */
  cacheControl?: string;
  /**
   * Declares that the handler returns exactly what the cache's loader returns for the key. The route
   * then serves the loader's entries, which are loaded in batches and refreshed in the background.
   */
  sameAsLoader?: boolean;
}

const FLAG = z.boolean('true or false').optional();
const OPTIONS = z.strictObject(
  {
    key: z
      .custom((key) => /^(string|function)$/.test(typeof key), "a parameter's name, or a function")
      .optional(),
    cacheControl: z.string('text').optional(),
    consistency: z.unknown().optional(),
    keepLocally: FLAG,
    sameAsLoader: FLAG,
  } satisfies Record<keyof CachedOptions, z.ZodType>,
  'an object',
);

/**
 * Answers the route from a cache, with every defence on. A miss runs the handler, whose 404 or
 * `null` means absent. For a defined cache, or with `sameAsLoader`, it runs the loader instead.
 * The Bloom filter lists the loader's keys, so a handler is behind it only with `@Penetration()`.
 */
export function Cached(named: string | DefinedCache, options: CachedOptions = {}): MethodDecorator {
  const cache = typeof named === 'string' ? named : named.name;
  checkOptions(`@Cached('${cache}')`, OPTIONS, options);
  const { key = 'id', cacheControl, keepLocally, sameAsLoader = false } = options;
  const consistency = checkedConsistency(options.consistency);
  return (controller, method, descriptor) => {
    // Each method gets its own metadata object, because the fast path identifies a route by it.
    const interceptor = CacheInterceptor;
    const mark: CachedMark = {
      cache,
      key,
      cacheControl,
      consistency,
      keepLocally,
      sameAsLoader,
      interceptor,
    };
    markOnce(CACHED, mark, '@Cached()')(controller, method, descriptor);
    UseInterceptors(interceptor)(controller, method, descriptor);
  };
}

// A route needs these only to switch a defence off, or to show that it is on. Each turns on all of
// its defences, except those given as `false`.

export function Penetration(defences?: Partial<PenetrationDefences>): MethodDecorator {
  return defending(PENETRATION, ['bloomFilter', 'cacheAbsent'], defences);
}

export function Breakdown(defences?: Partial<BreakdownDefences>): MethodDecorator {
  return defending(BREAKDOWN, ['singleFlight', 'lease'], defences);
}

export function Avalanche(defences?: Partial<AvalancheDefences>): MethodDecorator {
  return defending(AVALANCHE, ['jitter', 'localCache', 'gate'], defences);
}

function defending(
  mark: symbol,
  names: (keyof ReadDefences)[],
  given: Partial<ReadDefences> = {},
): MethodDecorator {
  const schema = z.strictObject(Object.fromEntries(names.map((name) => [name, FLAG])), 'an object');
  checkOptions(`@${mark.description}()`, schema, given);
  return SetMetadata(mark, Object.fromEntries(names.map((name) => [name, given[name] ?? true])));
}

/** Injects the `Cache` that `BreakwaterModule.forFeature` declared. It gives stored bytes, where `CacheService` gives values. */
export function InjectCache(cache: string | DefinedCache): PropertyDecorator & ParameterDecorator {
  return Inject(cacheToken(typeof cache === 'string' ? cache : cache.name));
}
