import type { Cache } from '../caches/cache.js';
import { keyOfEntry } from '../core/copies/entry-id.js';
import { tryParseKey } from '../support/key-text.js';
import type { RedisConnection } from '../stores/redis/redis-connection.js';
import { RedisSweep } from './redis-sweep.js';

const WRITTEN_PER_TURN = 100;
const LOCAL_PER_TURN = 50;
const REDIS_PER_TURN = 50;
/** At most this many written keys are queued. The regular sweeps reach the others later. */
const MAX_WRITTEN = 1000;

/**
 * Chooses the keys to audit: first the keys that were written recently, then the next part of a
 * sweep over all cached keys.
 */
export class AuditSample {
  /** For each written key, the time at which to audit it. Oldest first. */
  private readonly written = new Map<string, number>();
  private readonly inRedis: RedisSweep;
  private inProcess: string[] = [];

  constructor(
    private readonly cache: Cache,
    redis: RedisConnection,
  ) {
    this.inRedis = new RedisSweep(redis, cache.path.entries.name);
  }

  /** Right after a write there is no copy to check, so the keys wait until `dueAt`. */
  noteWritten(keys: string[], dueAt: number): void {
    for (const key of keys) {
      if (this.written.size >= MAX_WRITTEN) return;
      if (!this.written.has(key)) this.written.set(key, dueAt);
    }
  }

  async next(now: number): Promise<string[]> {
    // While Redis is unreachable, local copies are still served, so they are still audited.
    const inRedis = await this.inRedis.next(REDIS_PER_TURN).catch(() => []);
    if (this.inProcess.length === 0) this.inProcess = this.cache.local.keys();
    const keys = [...this.takeWritten(now), ...this.inProcess.splice(-LOCAL_PER_TURN), ...inRedis];
    // Redis may hold malformed keys, and those must not reach a loader.
    return keys.filter((id) => tryParseKey(this.cache.parseKey, keyOfEntry(id)) === keyOfEntry(id));
  }

  private takeWritten(now: number): string[] {
    const due = [...this.written].filter(([, dueAt]) => dueAt <= now).slice(0, WRITTEN_PER_TURN);
    for (const [key] of due) this.written.delete(key);
    return due.map(([key]) => key);
  }
}
