import type { RedisConnection } from '../../redis/redis-connection.js';
import { Script } from '../../redis/script.js';
import type { Clock } from '../../support/clock.js';

const NOW = new Script<number>(`
-- KEYS: the proof, which only picks the shard whose clock is read
local time = redis.call('TIME')
return time[1] * 1000 + math.floor(time[2] / 1000)`);

const READ = new Script<[ttlMs: number, lagMs: string | null]>(`
-- KEYS: the proof
return { redis.call('PTTL', KEYS[1]), redis.call('GET', KEYS[1]) }`);

/**
 * Tells every instance whether the leader keeps up. Like trust, it is a proof that runs out: a key
 * that expires one bound after the leader read a head that it has since reached. Redis's clock
 * times it, so a proof that was held up on its way is worth no more for that.
 */
export class Progress {
  private readonly key: string;
  private currentUntil: number;
  private leadersLagMs = 0;

  constructor(
    private readonly redis: RedisConnection,
    private readonly clock: Clock,
    private readonly boundMs: number,
    feed: string,
  ) {
    this.key = redis.key('binlog', feed);
    this.currentUntil = clock.now();
  }

  get isCurrent(): boolean {
    return this.clock.now() < this.currentUntil;
  }

  /** How long the leader took to reach the last head; without a proof, the age of the last one. */
  get lagMs(): number {
    if (this.isCurrent) return this.leadersLagMs;
    return Math.round(this.clock.now() - this.currentUntil + this.boundMs);
  }

  /** Call it before reading a head, and what it returns once that head is reached. */
  async begin(): Promise<(lagMs: number) => Promise<void>> {
    // With Redis away there is no proof, and no filter to need one.
    const now = await this.redis.eval(NOW, [this.key]).catch(() => undefined);
    return async (lagMs) => {
      if (now === undefined) return;
      await this.redis
        .run((client) => client.set(this.key, Math.round(lagMs), 'PXAT', now + this.boundMs))
        .catch(() => undefined);
    };
  }

  async refresh(): Promise<void> {
    const askedAt = this.clock.now();
    const [ttlMs, lagMs] = await this.redis.eval(READ, [this.key]);
    if (ttlMs <= 0) return;
    this.currentUntil = askedAt + ttlMs;
    this.leadersLagMs = Number(lagMs);
  }
}
