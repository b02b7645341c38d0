import { Script } from '../../stores/redis/script.js';
import type { Grant } from '../verdict.js';

/**
 * Stores the times of the requests admitted in the last window. Refusals are not stored, or a
 * client that keeps retrying would never be admitted again.
 *
 * The `#!lua` line makes a full Redis refuse the script. Without it, a script that begins by
 * deleting may go on to write past the memory limit.
 */
export const SLIDING_WINDOW = new Script<Grant>(`#!lua
-- KEYS: the sorted set. ARGV: limit, windowMs.
local limit, windowMs = tonumber(ARGV[1]), tonumber(ARGV[2])
local time = redis.call('TIME')
local nowMs = time[1] * 1000 + time[2] / 1000

redis.call('ZREMRANGEBYSCORE', KEYS[1], '-inf', nowMs - windowMs)
-- Entries lie ahead when the clock was set back.
redis.call('ZREMRANGEBYSCORE', KEYS[1], nowMs + 1, '+inf')

local count = redis.call('ZCARD', KEYS[1])
if count >= limit then
  local blocking = redis.call('ZRANGE', KEYS[1], count - limit, count - limit, 'WITHSCORES')
  return {0, 0, math.ceil(blocking[2] + windowMs - nowMs)}
end

redis.call('ZADD', KEYS[1], nowMs, time[1] .. ':' .. time[2] .. ':' .. count)
redis.call('PEXPIRE', KEYS[1], windowMs + 1)
return {1, limit - count - 1, windowMs}`);
