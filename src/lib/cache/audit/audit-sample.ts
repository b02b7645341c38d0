import type { Cache } from '../cache.js';
import { tryParseKey } from '../../support/try-parse-key.js';
import type { RedisConnection } from '../../redis/redis-connection.js';
import { RedisSweep } from './redis-sweep.js';

const WRITTEN_PER_TURN = 100;
const LOCAL_PER_TURN = 50;
const REDIS_PER_TURN = 50;
/** Writes past this many are left to the sweeps. */
const MAX_WRITTEN = 1000;

/** Chooses the keys to audit: those just written, then the next stretch of all that is cached. */
export class AuditSample {
  /** When each key is worth a look. Oldest first. */
  private readonly written = new Map<string, number>();
  private readonly inRedis: RedisSweep;
  private inProcess: string[] = [];

  constructor(
    private readonly cache: Cache,
    redis: RedisConnection,
  ) {
    this.inRedis = new RedisSweep(redis, cache.name);
  }

  /** Right after a write there is no copy to check, so the keys wait until `dueAt`. */
  noteWritten(keys: string[], dueAt: number): void {
    for (const key of keys) {
      if (this.written.size >= MAX_WRITTEN) return;
      if (!this.written.has(key)) this.written.set(key, dueAt);
    }
  }

  async next(now: number): Promise<string[]> {
    // With Redis away, the local copies are still served, so the audit goes on.
    const inRedis = await this.inRedis.next(REDIS_PER_TURN).catch(() => []);
    if (this.inProcess.length === 0) this.inProcess = this.cache.local.keys();
    const keys = [...this.takeWritten(now), ...this.inProcess.splice(-LOCAL_PER_TURN), ...inRedis];
    // Redis may hold anything, and a loader is owed well-formed keys.
    return keys.filter((key) => tryParseKey(this.cache.parseKey, key) === key);
  }

  private takeWritten(now: number): string[] {
    const due = [...this.written].filter(([, dueAt]) => dueAt <= now).slice(0, WRITTEN_PER_TURN);
    for (const [key] of due) this.written.delete(key);
    return due.map(([key]) => key);
  }
}
