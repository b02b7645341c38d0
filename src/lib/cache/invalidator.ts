import { Injectable } from '@nestjs/common';
import { CacheRegistry } from './cache-registry.js';
import { entryKeys } from './copies/entry-keys.js';
import { BloomFilter } from './penetration/bloom-filter.js';
import { RedisConnection } from '../redis/redis-connection.js';
import type { Caches } from '../changes/caches.js';
import { SharedRun } from '../support/shared-run.js';
import { Bus } from './bus.js';
import { type Change, regroup } from '../changes/change.js';

/** Small enough that no step keeps Redis, or our event loop, busy for long. */
const KEYS_PER_STEP = 250;
const MAX_SHARED_KEYS = 10;

/**
 * Deletes changed keys from Redis and from every local cache. This makes a write visible within
 * milliseconds, whereas the log takes most of a second. Any instance may run it, and it is safe to
 * repeat. It may also fail, because the write is in the log as well.
 */
@Injectable()
export class Invalidator implements Caches {
  /** Small writes that commit at about the same time share their commands to Redis. */
  private readonly together = new SharedRun(() => this.send(this.waiting.splice(0)));
  private readonly waiting: Change[] = [];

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
    const count = changes.reduce((sum, { keys }) => sum + keys.length, 0);
    // A large write goes alone, so that small ones do not wait for it.
    if (count === 0 || count > MAX_SHARED_KEYS) return this.send(changes);
    this.waiting.push(...changes);
    await this.together.run();
  }

  private async send(changes: Change[]): Promise<void> {
    for (const change of regroup(changes, KEYS_PER_STEP)) {
      // The registry is not used here. During a deploy, this instance may not have the cache.
      await Promise.all([
        // A full Redis refuses the add, but still deletes and publishes.
        new BloomFilter(this.redis, change.cache).add(change.keys).catch(() => undefined),
        this.deleteEntries(change),
      ]);
      // Publish after the delete. An instance told earlier could copy the old entry from Redis.
      await this.bus.publish(change);
    }
  }

  /** Deletes the leases as well, which stops a load in flight from storing the old value. */
  private async deleteEntries({ cache, keys }: Change): Promise<void> {
    const { redis } = this;
    const perKey = keys.map((key) => entryKeys(redis, cache, key));
    // On a Cluster, one command cannot name keys of different slots.
    const commands = redis.isCluster ? perKey : [perKey.flat()];
    await redis.run((client) => Promise.all(commands.map((names) => client.del(names))));
  }

  private forget({ cache, keys }: Change): void {
    this.caches.find(cache)?.forget(keys);
  }
}
