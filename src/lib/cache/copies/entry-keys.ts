import type { RedisConnection } from '../../redis/redis-connection.js';

export type EntryKeys = [entry: string, absent: string, lease: string];

/** What Redis may hold for one key. The braces put all three in one Cluster slot, for scripts. */
export function entryKeys(redis: RedisConnection, cache: string, key: string): EntryKeys {
  const slot = `{${cache}:${key}}`;
  return [
    redis.cacheKey('entry', slot),
    redis.cacheKey('absent', slot),
    redis.cacheKey('lease', slot),
  ];
}

/** Lua: the entry or else the absent marker, and its key. A key of another type counts as none. */
export const CURRENT_VALUE = `
local function currentValue(entryAt)
  for i = entryAt, entryAt + 1 do
    local value = redis.pcall('GET', KEYS[i])
    if type(value) == 'string' then return value, KEYS[i] end
  end
  return ''
end`;
