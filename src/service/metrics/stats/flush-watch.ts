import { Injectable, type OnApplicationBootstrap } from '@nestjs/common';
import { Interval } from '@nestjs/schedule';
import { RedisConnection, Script } from '../../../lib/index.js';

const LOOK_EVERY_MS = 500;
/** One shard can be flushed alone. This many keys reach every shard of a small Cluster. */
const CANARIES_ON_A_CLUSTER = 16;

const LOOK = new Script<[plantedAt: number, ageMs: number]>(`
-- KEYS: a canary, which holds the time at which it was planted
local seconds, micros = unpack(redis.call('TIME'))
local now = seconds * 1000 + math.floor(micros / 1000)
local planted = tonumber(redis.pcall('GET', KEYS[1]))
if not planted then
  planted = now
  redis.call('SET', KEYS[1], string.format('%.0f', now))
end
return { planted, math.max(0, now - planted) }`);

export interface Flush {
  /** When it was noticed, in Unix milliseconds on Redis's clock. Every instance gives the same time. */
  at: number;
  agoMs: number;
}

/**
 * Notices that Redis has lost its data: by a flush, or by a restart without persistence. Redis tells
 * nobody, so we keep a key that never expires, a canary. Whoever misses it plants a new one, and
 * every instance then sees a canary younger than the one that it knew.
 *
 * This is for people only. The cache checks every copy, so it does not need to know.
 */
@Injectable()
export class FlushWatch implements OnApplicationBootstrap {
  private readonly plantedAt = new Map<string, number>();
  private last: { at: number; onOwnClock: number } | undefined;

  constructor(private readonly redis: RedisConnection) {}

  get lastFlush(): Flush | undefined {
    const { last } = this;
    return last && { at: last.at, agoMs: Math.round(performance.now() - last.onOwnClock) };
  }

  onApplicationBootstrap(): void {
    void this.look();
  }

  @Interval(LOOK_EVERY_MS)
  async look(): Promise<void> {
    if (this.redis.state !== 'up') return;
    const length = this.redis.isCluster ? CANARIES_ON_A_CLUSTER : 1;
    const canaries = Array.from({ length }, (_, n) => this.redis.cacheKey('canary', String(n)));
    // The connection already reports a Redis that fails.
    await Promise.allSettled(canaries.map((canary) => this.lookAt(canary)));
  }

  private async lookAt(canary: string): Promise<void> {
    const [at, ageMs] = await this.redis.eval(LOOK, [canary]);
    const known = this.plantedAt.get(canary) ?? at;
    this.plantedAt.set(canary, at);
    if (at > known) this.last = { at, onOwnClock: performance.now() - ageMs };
  }
}
