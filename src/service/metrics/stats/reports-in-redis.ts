import { type BeforeApplicationShutdown, Injectable } from '@nestjs/common';
import { Interval } from '@nestjs/schedule';
import { Fleet, RedisConnection, Script } from '../../../lib/index.js';
import type { FleetMember } from '../../../lib/core/avalanche/fleet.js';
import { type Report, Reporter } from './reporter.js';

const CHECK_IN_EVERY_MS = 500;
/** A silent instance stays listed for this long. Reports are also sent for this long after a request for them. */
const KEPT_MS = 5000;

type Row = [id: string, ageMs: number, json: string];

const VISIT = new Script<[isWatched: number, others: Row[]]>(`
-- KEYS: a hash of "TIME REPORT" by instance, and a flag that somebody is watching
-- ARGV: 'ask' or 'check-in', our id, our report or '', ms to keep both keys
local seconds, micros = unpack(redis.call('TIME'))
local now = seconds * 1000 + math.floor(micros / 1000)
local asks, isNew, others = ARGV[1] == 'ask', false, {}
if asks then
  redis.call('SET', KEYS[2], 1, 'PX', ARGV[4])
else
  local added = redis.pcall('HSET', KEYS[1], ARGV[2], string.format('%.0f ', now) .. ARGV[3])
  if type(added) == 'table' then redis.call('DEL', KEYS[1]) end
  redis.call('PEXPIRE', KEYS[1], ARGV[4])
  isNew = added == 1
end
-- A new instance clears away those that died, so the hash stays small when nobody ever asks.
local rows = (asks or isNew) and redis.call('HGETALL', KEYS[1]) or {}
for i = 1, #rows, 2 do
  local seenAt, json = string.match(rows[i + 1], '^(%d+) (.*)')
  local age = math.abs(now - (seenAt or 0))
  if age > tonumber(ARGV[4]) then redis.call('HDEL', KEYS[1], rows[i])
  elseif rows[i] ~= ARGV[2] then table.insert(others, { rows[i], age, json }) end
end
return { redis.call('EXISTS', KEYS[2]), others }`);

/**
 * Carries the instances' reports through Redis, as `Fleet` does through MySQL. An instance that
 * cannot reach MySQL has stale and failed reads to report, so it needs this second way.
 */
@Injectable()
export class ReportsInRedis implements BeforeApplicationShutdown {
  private readonly keys: [reports: string, watched: string];
  private isWatched = false;
  private hasLeft = false;

  constructor(
    private readonly redis: RedisConnection,
    private readonly fleet: Fleet,
    private readonly reporter: Reporter,
  ) {
    this.keys = [redis.cacheKey('stats', '{fleet}'), redis.cacheKey('stats', '{fleet}:watched')];
  }

  /** The other live instances. Asking makes them report, for the next few seconds. */
  async members(): Promise<FleetMember<Report>[]> {
    const [, others] = await this.visit('ask');
    return others.map(([id, ageMs, json]) => ({
      id,
      ageMs,
      report: json ? (JSON.parse(json) as Report) : undefined,
    }));
  }

  @Interval(CHECK_IN_EVERY_MS)
  async checkIn(): Promise<void> {
    if (this.hasLeft) return;
    const report = this.isWatched ? JSON.stringify(this.reporter.report()) : '';
    // The connection already reports a Redis that fails.
    const [isWatched] = await this.visit('check-in', report).catch(() => [0]);
    this.isWatched = isWatched === 1;
  }

  async beforeApplicationShutdown(): Promise<void> {
    this.hasLeft = true;
    await this.redis.run((client) => client.hdel(this.keys[0], this.fleet.id)).catch(() => 0);
  }

  private visit(purpose: 'ask' | 'check-in', report = ''): Promise<typeof VISIT.reply> {
    return this.redis.eval(VISIT, this.keys, [purpose, this.fleet.id, report, KEPT_MS]);
  }
}
