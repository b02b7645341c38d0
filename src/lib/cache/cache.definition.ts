import { BadRequestException, type HttpException, NotFoundException } from '@nestjs/common';
import { z } from 'zod';
import { CONSISTENCIES, type Consistency } from '../changes/reader.js';
import { keyTag } from '../changes/tags.js';
import { aFunction, checkOptions, numberFrom, oneOf } from '../support/check-options.js';
import { createLoader, type Load } from './loader.js';
import type { FilterOptions, KeyIndex } from './penetration/filter.options.js';

export type Strategy = 'mutex' | 'logical-expiry';

export interface CacheDefinition<T = unknown> {
  /** Reads many keys in one query, from the primary. Keys that are left out are absent. */
  load(this: void, keys: string[]): Promise<ReadonlyMap<string | number, T>>;
  /**
   * Gives the one spelling of a key, or throws an `HttpException` before any store is asked. All
   * that MySQL takes for the same row (`Foo` and `foo`, `7` and `007`) must give the same key.
   */
  parseKey?: (raw: string) => string;
  /** Turns what `load` or a route's handler returned into what is stored and sent. */
  serialize?(this: void, value: T): unknown;
  /** The exception for an absent key. */
  notFound?: (key: string) => HttpException;
  /** Lists the keys that exist. Without it there is no Bloom filter. */
  keys?: KeyIndex;
  filter?: FilterOptions;
  /** What readers get once an entry has expired: a wait, or the old value, marked (default). */
  strategy?: Strategy;
  /** `strong` makes every read of this cache a strong read. Default `bounded`. */
  consistency?: Consistency;
  /** An entry in Redis is fresh for this long (default 5 min), plus a random part of the jitter. */
  ttlMs?: number;
  /** Default: two fifths of `ttlMs`. */
  ttlJitterMs?: number;
  /** Default 30 s. */
  localTtlMs?: number;
  /** Default 1 min, or `ttlMs` if that is shorter. */
  absentTtlMs?: number;
  /** How long past its freshness a copy may be served, marked. Default 10 min. */
  graceMs?: number;
  /** Default 32 MiB. */
  localMaxBytes?: number;
}

export type CacheSettings<T = unknown> = Required<
  Omit<CacheDefinition<T>, 'keys' | 'load' | 'serialize'>
> &
  Pick<CacheDefinition<T>, 'keys' | 'serialize'> & {
    name: string;
    load: Load;
    /** What a copy of this key depends on. */
    tagsOf: (key: string) => string[];
  };

const MAX_KEY_LENGTH = 200;
const RATE_RULE = 'a number between 0 and 1';

const schema = z.strictObject(
  {
    load: aFunction,
    parseKey: aFunction.optional(),
    serialize: aFunction.optional(),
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
  } satisfies Record<keyof CacheDefinition, z.ZodType>,
  'an object',
);

export function withDefaults<T>(name: string, definition: CacheDefinition<T>): CacheSettings<T> {
  if (!/^[\w.-]+$/.test(name)) {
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
  } = definition;
  const durations = { ttlMs, ttlJitterMs, localTtlMs, absentTtlMs, graceMs };
  const load = createLoader(name, { ...definition, parseKey });
  return {
    ...definition,
    ...durations,
    name,
    load,
    tagsOf: (key) => [keyTag(name, key)],
    parseKey,
    notFound,
    filter,
    strategy,
    consistency,
    localMaxBytes,
  };
}

function parseAnyKey(raw: string): string {
  if (raw.length > 0 && raw.length <= MAX_KEY_LENGTH) return raw;
  throw new BadRequestException(`A key has 1 to ${MAX_KEY_LENGTH} characters.`);
}
