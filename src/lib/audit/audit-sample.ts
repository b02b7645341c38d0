import type { Redis } from 'ioredis';
import type { Cache } from '../caches/cache.js';
import { keyOfEntry } from '../core/copies/entry-id.js';
import { tryParseKey } from '../support/key-text.js';
import type { RedisConnection } from '../stores/redis/redis-connection.js';
import { addressOf } from '../stores/redis/link.js';

const WRITTEN_PER_TURN = 100;
const LOCAL_PER_TURN = 50;
const REDIS_PER_TURN = 50;
/** At most this many written keys are queued. The regular sweeps reach the others later. */
const MAX_WRITTEN = 1000;
/** Redis may hold far more other keys than ours. The next turn continues where this one stops. */
const MAX_SCANS_PER_TURN = 10;
const POSITION_TTL_MS = 3_600_000;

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

/**
 * Scans the keys that one cache has in Redis, and starts again at the end. The position is kept in
 * Redis, so that all instances share one scan, and a deploy does not restart it.
 */
class RedisSweep {
  private readonly positionKey: string;
  private readonly tag: string;
  private readonly pattern: string;
  /** Holds the position while Redis refuses to store it, as it does when its memory is full. */
  private unsaved: string | undefined;

  constructor(
    private readonly redis: RedisConnection,
    cache: string,
  ) {
    this.positionKey = redis.cacheKey('audit', cache);
    this.tag = `:{${cache}:`;
    // NUL marks the two wildcards, so that they survive the escaping of everything else.
    const literal = redis.cacheKey('\0', `{${cache}:\0}`).replace(/[\\*?[\]]/g, '\\$&');
    this.pattern = literal.replaceAll('\0', '*');
  }

  /** Gives about `count` keys, or fewer when the scan reaches the end of one server. */
  async next(count: number): Promise<string[]> {
    const { redis, positionKey, pattern } = this;
    const position = this.unsaved ?? (await redis.run((client) => client.get(positionKey)));
    let [, shard = '0', cursor = '0'] = /^(\d{1,5}) (\d{1,19})$/.exec(position ?? '') ?? [];
    const shards = inOrder(redis.link.primaries());
    const server = shards[Number(shard) % shards.length]!;

    const names: string[] = [];
    for (let scans = 0; scans < MAX_SCANS_PER_TURN && names.length < count; scans++) {
      const page = await redis.run(() => server.scan(cursor, 'MATCH', pattern, 'COUNT', count));
      cursor = page[0];
      names.push(...page[1]);
      if (cursor !== '0') continue;
      shard = String((Number(shard) + 1) % shards.length);
      break;
    }
    await this.save(`${shard} ${cursor}`);
    return names.map((name) => name.slice(name.indexOf(this.tag) + this.tag.length, -1));
  }

  private async save(position: string): Promise<void> {
    this.unsaved = await this.redis
      .run((client) => client.set(this.positionKey, position, 'PX', POSITION_TTL_MS))
      .then(
        () => undefined,
        () => position,
      );
  }
}

/** Sorts the servers, so that every instance has them in the same order. */
function inOrder(servers: Redis[]): Redis[] {
  return servers.toSorted((a, b) => addressOf(a).localeCompare(addressOf(b)));
}
