import { Script } from '../../stores/redis/script.js';
import type { Grant } from '../verdict.js';

/**
 * A bucket that refills at `limit` tokens per window. It grants as many of the `needed` tokens as
 * it has. It grants `spare` tokens, which an instance reserves for later requests, only while it is
 * more than half full. Spare tokens may expire unused, and that must not cause a refusal for a
 * client that stays within its rate.
 */
export const TOKEN_BUCKET = new Script<Grant>(`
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
