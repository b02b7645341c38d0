import type { RedisConnection } from '../../stores/redis/redis-connection.js';

export type EntryKeys = [entry: string, absent: string, lease: string];

/**
 * The three Redis keys of one cache key. The braces put them in the same Cluster slot, so that one
 * script can use all three.
 */
export function entryKeys(redis: RedisConnection, cache: string, key: string): EntryKeys {
  const slot = `{${cache}:${key}}`;
  return [
    redis.cacheKey('entry', slot),
    redis.cacheKey('absent', slot),
    redis.cacheKey('lease', slot),
  ];
}

/**
 * A Lua function that gives the entry, or else the absent marker, together with its Redis key. A
 * Redis key that does not hold a string is treated as missing.
 */
export const CURRENT_VALUE = `
local function currentValue(entryAt)
  for i = entryAt, entryAt + 1 do
    local value = redis.pcall('GET', KEYS[i])
    if type(value) == 'string' then return value, KEYS[i] end
  end
  return ''
end`;
