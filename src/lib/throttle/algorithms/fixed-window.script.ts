import { Script } from '../../stores/redis/script.js';
import type { Grant } from '../verdict.js';

/** A counter that expires one window after the client's first request. */
export const FIXED_WINDOW = new Script<Grant>(`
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
