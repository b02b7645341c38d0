import { Injectable } from '@nestjs/common';
import type { Dependency } from '../rows/watch.js';
import { OnceLog } from '../support/logs.js';
import { digest } from './build.js';
import { CacheRegistry } from './cache-registry.js';
import type { Cache } from './cache.js';
import type { Explanation } from './explanation.js';
import { Callers } from './callers.js';
import { sourceOf } from './values/object-kind.js';
import type { Miss } from './misses.js';
import type { ReadOptions } from '../core/read-request.js';
import { type CachedCall, CachedCalls, type CallSettings } from './cached-calls.js';
import type { DefinedCache } from './define-cache.js';
import { DefinedCaches } from './defined-caches.js';
import { LoaderReads } from './loader-reads.js';
import { type Reading, readingOf, valueOf, type ValueOptions } from './reading.js';

/** Each name is a cache with its own memory, so names must not be made from data. */
const MAX_ONE_OFF_NAMES = 100;

/**
 * A value that needs no `defineCache`. The settings of the first call with a name stay in force.
 */
export interface OneOff<Value> extends CallSettings, ValueOptions {
  name: string;
  /** Plain data that tells this value from others of the same name. */
  key?: unknown;
  /** The rows that the value was made from. Default: derived from the SQL that `load` sends. */
  dependsOn?(this: void, value: Value): readonly Dependency[];
}

/** Reads the caches that `defineCache` described. Every caller gets its own copy of a value. */
@Injectable()
export class CacheService {
  private readonly oneOffs = new Map<string, Cache>();
  private readonly places = new Map<string, string>();
  private readonly logger = new OnceLog('Cache');

  constructor(
    private readonly caches: DefinedCaches,
    private readonly calls: CachedCalls,
    private readonly callers: Callers,
    private readonly reads: LoaderReads,
    private readonly registry: CacheRegistry,
  ) {}

  /**
   * Gives `undefined` for a key that does not exist. Rejects with the loader's own error, or a 503.
   * A plain value cannot be marked, so if the entry has expired, it waits for the new value.
   */
  async get<Key, Value>(
    cache: DefinedCache<Key, Value>,
    key: NoInfer<Key>,
    options?: ValueOptions & ReadOptions,
  ): Promise<Value | undefined> {
    const soon = this.readEach(cache, [key], forPlainValue(options))[0]!;
    return valueOf('then' in soon ? await soon : soon, options) ?? undefined;
  }

  /** In the order of the keys. The lookups share one round trip, and the misses one query. */
  async getMany<Key, Value>(
    cache: DefinedCache<Key, Value>,
    keys: readonly NoInfer<Key>[],
    options?: ValueOptions & ReadOptions,
  ): Promise<(Value | undefined)[]> {
    const each = this.readEach(cache, keys, forPlainValue(options));
    const readings = await Promise.all(each.map(async (reading) => reading));
    return readings.map((reading) => valueOf(reading, options) ?? undefined);
  }

  /**
   * Like `get`, but also says where the value came from. In an outage, and while an expired entry
   * is reloaded, it gives the old value, with `isStale` set.
   */
  async read<Key, Value>(
    cache: DefinedCache<Key, Value>,
    key: NoInfer<Key>,
    options?: ReadOptions,
  ): Promise<Reading<Value | undefined>> {
    const reading = await this.readEach(cache, [key], options)[0]!;
    return { ...reading, value: reading.value ?? undefined };
  }

  /** On a miss, `load` runs in the caller's async context, as a `@Cacheable` method does. */
  async getOrLoad<Value>(
    oneOff: OneOff<NoInfer<Value>>,
    load: () => Promise<Value>,
  ): Promise<Value> {
    const { name, key, dependsOn, allowStale, consistency, ...settings } = oneOff;
    if (dependsOn !== undefined && typeof dependsOn !== 'function')
      throw new Error(`The dependsOn of getOrLoad("${name}") must be a function.`);
    // Two places in the code may use one name. Neither must get what the other has loaded.
    const place = settings.version === undefined ? this.placeOf(load) : undefined;
    const call: CachedCall<Value> = {
      key: () => [key, place],
      load: () => load(),
      dependsOn,
      allowStale,
      consistency,
    };
    if (!this.oneOffs.has(name) && this.oneOffs.size < MAX_ONE_OFF_NAMES) {
      this.oneOffs.set(name, this.calls.createCache(name, settings, []));
    }
    const cache = this.oneOffs.get(name);
    if (cache) return this.calls.run(cache, call);
    this.logger.warn(
      `getOrLoad caches under ${MAX_ONE_OFF_NAMES} names at most. Put what varies in \`key\`.`,
    );
    return this.calls.runUncached(call);
  }

  /** Makes every read inside `work` a strong read, whichever way it comes to a cache. */
  strongly<T>(work: () => Promise<T>): Promise<T> {
    return this.callers.strongly(work);
  }

  /** Why this instance last had to load the key. Nothing if it is not among the last thousand. */
  whyMissed<Key>(cache: DefinedCache<Key>, key: NoInfer<Key>): Miss | undefined {
    return this.caches.of(cache).whyMissed(cache.key.format(key));
  }

  /** For each cached method and each cache: its hits, what it depends on, and what was not stored. */
  explain(): Explanation[] {
    return this.registry.all().flatMap((cache) => cache.explain());
  }

  private readEach<Key, Value>(
    cache: DefinedCache<Key, Value>,
    keys: readonly Key[],
    options?: ReadOptions,
  ): (Reading<Value> | Promise<Reading<Value>>)[] {
    const own = this.caches.of(cache);
    const texts = keys.map((key) => cache.key.format(key));
    const answers = this.reads.each(own, texts, options);
    return answers.map((answer) => readingOf<Value>(own, answer, undefined));
  }

  private placeOf(load: () => unknown): string {
    const source = sourceOf(load);
    if (!this.places.has(source)) this.places.set(source, digest(source));
    return this.places.get(source)!;
  }
}

/** No spread, which on Node 20 is slow if it adds a field. */
function forPlainValue(options: ValueOptions & ReadOptions = {}): ReadOptions {
  return Object.assign({}, options, { waitsIfExpired: !options.allowStale });
}
