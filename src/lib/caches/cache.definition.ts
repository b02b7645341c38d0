import { BadRequestException, type HttpException, NotFoundException } from '@nestjs/common';
import { z } from 'zod';
import { CONSISTENCIES } from '../core/log/reader.js';
import type { Dependency } from '../rows/watch.js';
import { tagsOfTextKey } from '../core/log/spellings.js';
import { isCacheName } from '../core/log/tags.js';
import { aFunction, checkOptions, numberFrom, oneOf } from '../support/options.js';
import { type Codec, JSON_CODEC } from './values/codec.js';
import { createLoader, type Load } from './loader.js';
import type { KeyIndex } from '../core/penetration/existing-keys.js';
import type { FilterOptions } from '../core/penetration/filter-build.js';
import { EVERY_DEFENCE } from '../core/read-request.js';
import type { CacheTuning, ReadSettings } from '../core/settings.js';

export interface CacheDefinition<T = unknown> extends CacheTuning {
  /**
   * Reads many keys in one query, from the primary. Keys that are left out are absent. It runs
   * outside the caller's async context, so it takes a tenant from the key.
   */
  load(this: void, keys: string[]): Promise<ReadonlyMap<string | number, T>>;
  /**
   * Gives the canonical form of a key, or throws an `HttpException` before any store is asked. The
   * spellings that give the same key (`Foo` and `foo`, `7` and `007`) share one entry.
   */
  parseKey?: (raw: string) => string;
  /** Turns what `load` or a route's handler returned into what is stored and sent. */
  serialize?(this: void, value: T): unknown;
  /** The rows that a value was made from. It is also called for absent keys, with no value. */
  dependsOn?(this: void, key: string, value: T | undefined): readonly Dependency[];
  /** The exception for an absent key. */
  notFound?: (key: string) => HttpException;
  /** Lists the keys that exist. Without it there is no Bloom filter. */
  keys?: KeyIndex;
  filter?: FilterOptions;
}

/** A route that has entries of its own. */
export interface RouteSource {
  /** Unique among the app's routes, and the same in every instance. It is part of the Redis keys. */
  name: string;
  handler: object;
}

export interface CacheSettings<T = unknown>
  extends
    Omit<ReadSettings, 'entriesName'>,
    Required<Pick<CacheDefinition<T>, 'parseKey' | 'notFound' | 'filter'>>,
    Pick<CacheDefinition<T>, 'keys' | 'serialize' | 'dependsOn'> {
  load: Load;
  /** Whether `defineCache` made it. If so, its routes are answered by its loader. */
  isDefined: boolean;
  /** Set if these are the entries of one route. */
  route?: RouteSource;
  /** The app's functions that make the values and list the keys. `Build` reads their text. */
  sources: { values: readonly unknown[]; keys?: unknown };
  codec: Codec;
}

export const MAX_KEY_LENGTH = 200;
const RATE_RULE = 'a number between 0 and 1';

const schema = z.strictObject(
  {
    load: aFunction,
    parseKey: aFunction.optional(),
    serialize: aFunction.optional(),
    dependsOn: aFunction.optional(),
    notFound: aFunction.optional(),
    keys: z.object({ page: aFunction, highest: aFunction.optional() }, 'an object').optional(),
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
  } satisfies Record<keyof CacheDefinition, z.ZodType>,
  'an object',
);

export function withDefaults<T>(name: string, definition: CacheDefinition<T>): CacheSettings<T> {
  if (!isCacheName(name)) {
    throw new Error(`The cache name "${name}" may hold only letters, digits, "_", "." and "-".`);
  }
  checkOptions(`Cache "${name}"`, schema, definition);
  const {
    parseKey = parseAnyKey,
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
  } = definition;
  const durations = { ttlMs, ttlJitterMs, localTtlMs, absentTtlMs, graceMs, timeoutMs };
  const load = createLoader(name, { ...definition, parseKey });
  return {
    ...definition,
    ...durations,
    name,
    load,
    loads: 'batches',
    isDefined: false,
    sources: {
      values: [definition.load, definition.serialize, definition.dependsOn],
      keys: definition.keys && Reflect.get(definition.keys, 'page'),
    },
    codec: JSON_CODEC,
    tagsOf: (key) => tagsOfTextKey(name, key),
    parseKey,
    notFound,
    filter,
    strategy,
    consistency,
    localMaxBytes,
    maxEntryBytes,
    defences,
  };
}

function parseAnyKey(raw: string): string {
  if (raw.length > 0 && raw.length <= MAX_KEY_LENGTH) return raw;
  throw new BadRequestException(`A key has 1 to ${MAX_KEY_LENGTH} characters.`);
}
