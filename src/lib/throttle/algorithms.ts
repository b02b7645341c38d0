// Each algorithm is a Lua script, which Redis runs as one step. So two instances can never both
// take a client's last token.
import { Script } from '../stores/redis/script.js';

/** What every script returns: how many tokens it gave, and the client's quota after that. */
export type Grant = [granted: number, remaining: number, resetMs: number];

/** A counter that expires one window after the client's first request. */
const FIXED_WINDOW = new Script<Grant>(`
-- KEYS: the counter. ARGV: limit, windowMs.
local limit, windowMs = tonumber(ARGV[1]), tonumber(ARGV[2])

local leftMs = redis.call('PTTL', KEYS[1])
-- More than a window is left when the window was shortened, or the clock set back.
if leftMs <= 0 or leftMs > windowMs then
  redis.call('SET', KEYS[1], 1, 'PX', windowMs)
  return {1, limit - 1, windowMs}
end

if tonumber(redis.call('GET', KEYS[1])) >= limit then return {0, 0, leftMs} end
return {1, limit - redis.call('INCR', KEYS[1]), leftMs}`);

/**
 * Stores the times of the requests admitted in the last window. Refusals are not stored, or a
 * client that keeps retrying would never be admitted again.
 *
 * The `#!lua` line makes a full Redis refuse the script. Without it, a script that begins by
 * deleting may go on to write past the memory limit.
 */
const SLIDING_WINDOW = new Script<Grant>(`#!lua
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

/**
 * A bucket that refills at `limit` tokens per window. It grants as many of the `needed` tokens as
 * it has. It grants `spare` tokens, which an instance reserves for later requests, only while it is
 * more than half full. Spare tokens may expire unused, and that must not cause a refusal for a
 * client that stays within its rate.
 */
const TOKEN_BUCKET = new Script<Grant>(`
-- KEYS: the bucket. ARGV: limit, windowMs, capacity, needed, spare.
local msPerToken = ARGV[2] / ARGV[1]
local capacity, needed, spare = tonumber(ARGV[3]), tonumber(ARGV[4]), tonumber(ARGV[5])
local time = redis.call('TIME')
local nowMs = time[1] * 1000 + time[2] / 1000

local tokens = capacity
local stored = redis.call('HMGET', KEYS[1], 'tokens', 'atMs')
if stored[1] then
  tokens = math.min(capacity, stored[1] + math.max(0, nowMs - stored[2]) / msPerToken)
end

local granted = math.min(needed, math.floor(tokens))
granted = granted + math.max(0, math.min(spare, math.floor(tokens - granted - capacity / 2)))
tokens = tokens - granted

-- A full bucket and no bucket are the same, so the key goes when it would be full. The cap,
-- some 30 years, keeps the number one that Redis reads as an integer.
local fullInMs = math.min(1e12, math.ceil((capacity - tokens) * msPerToken))
redis.call('HSET', KEYS[1], 'tokens', tokens, 'atMs', nowMs)
redis.call('PEXPIRE', KEYS[1], fullInMs + 1)

if granted < needed then return {granted, 0, math.ceil((1 - tokens) * msPerToken)} end
return {granted, math.floor(tokens), fullInMs}`);

export const SCRIPTS = {
  'fixed-window': FIXED_WINDOW,
  'sliding-window': SLIDING_WINDOW,
  'token-bucket': TOKEN_BUCKET,
};
