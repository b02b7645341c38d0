import { BadRequestException, type HttpException, NotFoundException } from '@nestjs/common';
import type { FilterOptions, KeyIndex } from './penetration/filter.options.js';

export type Strategy = 'mutex' | 'logical-expiry';

export interface CacheDefinition<T = unknown> {
  /** Reads many keys in one query, from the primary. Keys that are left out are absent. */
  load(this: void, keys: string[]): Promise<Map<string, T>>;
  /** Gives the one spelling of a key, or throws an `HttpException` before any store is asked. */
  parseKey?: (raw: string) => string;
  /** The exception for an absent key. */
  notFound?: (key: string) => HttpException;
  /** Lists the keys that exist. Without it there is no Bloom filter. */
  keys?: KeyIndex;
  filter?: FilterOptions;
  /** What readers get once an entry has expired: a wait, or the old value, marked (default). */
  strategy?: Strategy;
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

export type CacheSettings<T = unknown> = Required<Omit<CacheDefinition<T>, 'keys'>> &
  Pick<CacheDefinition<T>, 'keys'> & { name: string };

const MAX_KEY_LENGTH = 200;

export function withDefaults<T>(name: string, definition: CacheDefinition<T>): CacheSettings<T> {
  if (!/^[\w.-]+$/.test(name)) {
    throw new Error(`The cache name "${name}" may hold only letters, digits, "_", "." and "-".`);
  }
  const {
    parseKey = parseAnyKey,
    notFound = (key) => new NotFoundException(`There is no ${name} "${key}".`),
    filter = {},
    strategy = 'logical-expiry',
    ttlMs = 300_000,
    ttlJitterMs = ttlMs * 0.4,
    localTtlMs = 30_000,
    absentTtlMs = Math.min(60_000, ttlMs),
    graceMs = 600_000,
    localMaxBytes = 32 * 2 ** 20,
  } = definition;
  const durations = { ttlMs, ttlJitterMs, localTtlMs, absentTtlMs, graceMs };
  return { ...definition, ...durations, name, parseKey, notFound, filter, strategy, localMaxBytes };
}

function parseAnyKey(raw: string): string {
  if (raw.length > 0 && raw.length <= MAX_KEY_LENGTH) return raw;
  throw new BadRequestException(`A key has 1 to ${MAX_KEY_LENGTH} characters.`);
}
