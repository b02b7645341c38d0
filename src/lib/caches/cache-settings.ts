import { type HttpException, NotFoundException } from '@nestjs/common';
import { z } from 'zod';
import { CONSISTENCIES } from '../core/log/reader.js';
import { isCacheName, keyTag } from '../core/log/tags.js';
import type { KeyIndex } from '../core/penetration/existing-keys.js';
import type { FilterOptions } from '../core/penetration/filter-build.js';
import { EVERY_DEFENCE } from '../core/read-request.js';
import type { CacheTuning, ReadSettings } from '../core/settings.js';
import type { Dependency } from '../rows/watch.js';
import { aFunction, checkOptions, numberFrom, oneOf } from '../support/options.js';
import { type Codec, JSON_CODEC } from './values/codec.js';

/** The options that reach a cache as the app gave them, whichever way it was declared. */
export interface CacheOptions<Value = unknown> extends CacheTuning {
  /** Turns a loaded value into what is stored and sent. */
  serialize?(this: void, value: Value): unknown;
  /** The exception that a route throws for an absent key. */
  notFound?: (key: string) => HttpException;
  filter?: FilterOptions;
}

/** A route that has entries of its own. */
export interface RouteSource {
  /** Unique among the app's routes, and the same in every instance. It is part of the Redis keys. */
  name: string;
  handler: object;
}

/** What a `Cache` is made from. Every way to declare one ends in these. Keys are text here. */
export interface CacheSettings
  extends
    Omit<ReadSettings, 'entriesName'>,
    Pick<CacheOptions, 'serialize'>,
    Required<Pick<CacheOptions, 'notFound' | 'filter'>> {
  /** Gives a key's one spelling, or throws an `HttpException` before any store is asked. */
  parseKey: (raw: string) => string;
  /** Gives the values of the keys that exist, spelt as they were asked for. */
  load: (keys: string[]) => Promise<Map<string, unknown>>;
  /** The rows that a value was made from. It is also called for absent keys, with no value. */
  dependsOn?: (key: string, value: unknown) => readonly Dependency[];
  /** Whether its loader's values depend on what their statements show. */
  derives: boolean;
  /** Lists the keys that exist. Without it there is no Bloom filter. */
  keys?: KeyIndex;
  /** What a miss of its routes runs, unless they say `sameAsLoader`. */
  routesRun: 'loader' | 'handler';
  /** Set if these are the entries of one route. */
  route?: RouteSource;
  /** The `consistency` that the app chose, if it chose one. */
  chosenConsistency: CacheTuning['consistency'];
  /** The app's functions that make the values and list the keys. `Build` reads their text. */
  sources: { values: readonly unknown[]; keys?: unknown };
  codec: Codec;
}

const RATE_RULE = 'a number between 0 and 1';

const schema = z.strictObject(
  {
    serialize: aFunction.optional(),
    notFound: aFunction.optional(),
    filter: z
      .strictObject(
        {
          backend: oneOf(['bitmap', 'redis-bloom']).optional(),
          falsePositiveRate: z.number(RATE_RULE).gt(0, RATE_RULE).lt(1, RATE_RULE).optional(),
          rebuildEveryMs: numberFrom(1),
        } satisfies Record<keyof FilterOptions, z.ZodType>,
        'an object',
      )
      .optional(),
    strategy: oneOf(['mutex', 'logical-expiry']).optional(),
    consistency: oneOf(CONSISTENCIES).optional(),
    ttlMs: numberFrom(1),
    ttlJitterMs: numberFrom(0),
    localTtlMs: numberFrom(0),
    absentTtlMs: numberFrom(1),
    graceMs: numberFrom(0),
    localMaxBytes: numberFrom(1),
    maxEntryBytes: numberFrom(1),
    newKeysPerSecond: numberFrom(1),
    version: numberFrom(1),
    timeoutMs: numberFrom(100),
    defences: z
      .partialRecord(z.enum(Object.keys(EVERY_DEFENCE)), z.boolean('true or false'), 'an object')
      .optional(),
  } satisfies Record<keyof CacheOptions, z.ZodType>,
  'an object',
);

/** Checks the options, and fills in their defaults. The result is a cache that has no loader. */
export function withDefaults(name: string, options: CacheOptions): CacheSettings {
  if (!isCacheName(name)) {
    throw new Error(`The cache name "${name}" may hold only letters, digits, "_", "." and "-".`);
  }
  checkOptions(`Cache "${name}"`, schema, options);
  const {
    notFound = (key) => new NotFoundException(`There is no ${name} "${key}".`),
    filter = {},
    strategy = 'logical-expiry',
    consistency = 'bounded',
    ttlMs = 300_000,
    ttlJitterMs = ttlMs * 0.4,
    localTtlMs = 30_000,
    absentTtlMs = Math.min(60_000, ttlMs),
    graceMs = 600_000,
    localMaxBytes = 32 * 2 ** 20,
    maxEntryBytes = 2 ** 20,
    timeoutMs = Infinity,
    defences = {},
  } = options;
  const durations = { ttlMs, ttlJitterMs, localTtlMs, absentTtlMs, graceMs, timeoutMs };
  const sizes = { localMaxBytes, maxEntryBytes };
  return {
    ...options,
    ...durations,
    ...sizes,
    name,
    notFound,
    filter,
    strategy,
    consistency,
    chosenConsistency: options.consistency,
    defences,
    parseKey: (raw) => raw,
    tagsOf: (key) => [keyTag(name, key)],
    load: () => Promise.reject(new Error(`Only its callers can load "${name}".`)),
    loads: 'nothing',
    waitsForFill: true,
    derives: false,
    routesRun: 'handler',
    sources: { values: [] },
    codec: JSON_CODEC,
  };
}
