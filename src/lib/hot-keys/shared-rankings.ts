import { randomUUID } from 'node:crypto';
import { z } from 'zod';
import type { RedisConnection } from '../stores/redis/redis-connection.js';
import { Script } from '../stores/redis/script.js';
import { aged, merge, type Ranking } from './ranking.js';

/**
 * An instance's ranking is kept this long after its last update, with decaying rates. A new
 * instance that replaces it then knows which keys to warm.
 */
const KEPT_MS = 30_000;

const EXCHANGE = new Script<[ageMs: number, json: string][]>(`
-- KEYS: a hash of every instance's ranking. ARGV: our id, our ranking or '', ms to keep one
local time = redis.call('TIME')
local now = time[1] * 1000 + math.floor(time[2] / 1000)
local fields = redis.pcall('HGETALL', KEYS[1])
if fields.err then redis.call('DEL', KEYS[1]) end
local others = {}
for i = 1, #fields, 2 do
  local at, json = string.match(fields[i + 1], '^(%d+) (.*)')
  local age = at and math.abs(now - at)
  if not age or age > tonumber(ARGV[3]) then redis.call('HDEL', KEYS[1], fields[i])
  elseif fields[i] ~= ARGV[1] then table.insert(others, { age, json }) end
end
if ARGV[2] ~= '' then
  redis.call('HSET', KEYS[1], ARGV[1], string.format('%.0f ', now) .. ARGV[2])
  redis.call('PEXPIRE', KEYS[1], ARGV[3])
end
return others`);

const rate = z.number().nonnegative();
const rankingSchema = z.object({ total: rate, rates: z.array(z.tuple([z.string(), rate])) });

/** Shares the instances' rankings of hot keys, through a hash in Redis. */
export class SharedRankings {
  private readonly id = randomUUID();

  constructor(
    private readonly redis: RedisConnection,
    private readonly cache: string,
  ) {}

  /** Stores this instance's ranking, and gives the sum of the other instances' rankings. */
  async exchange({ total, rates }: Ranking): Promise<Ranking> {
    const short = rates.map(([key, perSecond]) => [key, Number(perSecond.toPrecision(3))]);
    const own = rates.length > 0 ? JSON.stringify({ total, rates: short }) : '';
    const keys = [this.redis.cacheKey('hot', this.cache)];
    const others = await this.redis.eval(EXCHANGE, keys, [this.id, own, KEPT_MS]);
    return merge(others.flatMap(([ageMs, json]) => decode(json, ageMs) ?? []));
  }
}

function decode(json: string, ageMs: number): Ranking | undefined {
  try {
    return aged(rankingSchema.parse(JSON.parse(json)), ageMs);
  } catch {
    return undefined;
  }
}
