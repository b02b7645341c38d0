import { Injectable } from '@nestjs/common';
import { CacheRegistry } from './cache-registry.js';
import { entryKeys } from './copies/entry-keys.js';
import { BloomFilter } from './penetration/bloom-filter.js';
import { RedisConnection } from '../redis/redis-connection.js';
import type { Caches } from '../changes/caches.js';
import { Bus } from './bus.js';
import { type Change, regroup } from '../changes/change.js';

/** Small enough that no step keeps Redis, or our event loop, busy for long. */
const KEYS_PER_STEP = 250;

/**
 * The one invalidation step. It makes a write show within milliseconds, where the log would take
 * most of a second. It is safe to repeat, for any instance to run, and to fail.
 */
@Injectable()
export class Invalidator implements Caches {
  constructor(
    private readonly redis: RedisConnection,
    private readonly bus: Bus,
    private readonly caches: CacheRegistry,
  ) {
    bus.onChange((change) => this.forget(change));
  }

  keyParser(cache: string): (raw: string) => string {
    return this.caches.get(cache).parseKey;
  }

  /** Resolves once Redis has confirmed everything. Our own copies are gone even if it rejects. */
  async invalidate(changes: Change[]): Promise<void> {
    for (const change of changes) this.forget(change);
    for (const change of regroup(changes, KEYS_PER_STEP)) {
      // By name, not through the registry: during a deploy, the cache may be one that we lack.
      await Promise.all([
        // A full Redis refuses the add, but still deletes and publishes.
        new BloomFilter(this.redis, change.cache).add(change.keys).catch(() => undefined),
        this.deleteEntries(change),
      ]);
      // Only now. An instance told any sooner could copy the old entry from Redis again.
      await this.bus.publish(change);
    }
  }

  /** Deletes the leases as well, which stops a load in flight from storing the old value. */
  private async deleteEntries({ cache, keys }: Change): Promise<void> {
    const { redis } = this;
    await redis.run((client) =>
      Promise.all(keys.map((key) => client.del(entryKeys(redis, cache, key)))),
    );
  }

  private forget({ cache, keys }: Change): void {
    this.caches.find(cache)?.forget(keys);
  }
}
