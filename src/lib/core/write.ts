import { Injectable } from '@nestjs/common';
import { CacheRegistry } from '../caches/cache-registry.js';
import { entryKeys } from './copies/entry-keys.js';
import { entryIdOf } from './copies/entry-id.js';
import { RedisConnection } from '../stores/redis/redis-connection.js';
import type { Caches } from './log/caches.js';
import { Bus, type Invalidation } from './copies/bus.js';
import { type Change, regroup } from './log/change.js';

/** Small enough that no step keeps Redis, or our event loop, busy for long. */
const KEYS_PER_STEP = 250;

/**
 * Deletes changed keys from Redis and from every local cache. This makes a write visible within
 * milliseconds, whereas the log takes most of a second. Any instance may run it, and it is safe to
 * repeat. It may also fail, because the write is in the log as well.
 *
 * It cannot list the entries of tenants, or of other spellings. Their tags outdate them: at once in
 * the instance that wrote, and within the bound in the others.
 */
@Injectable()
export class Invalidator implements Caches {
  constructor(
    private readonly redis: RedisConnection,
    private readonly bus: Bus,
    private readonly caches: CacheRegistry,
  ) {
    bus.onChange((change) => this.receive(change));
  }

  keyParser(cache: string): (raw: string) => string {
    return this.caches.get(cache).parseKey;
  }

  /** Resolves once Redis has confirmed everything. Our own copies are gone even if it rejects. */
  async invalidate(changes: Change[]): Promise<void> {
    for (const change of changes) this.forget(change);
    for (const change of regroup(changes, KEYS_PER_STEP)) {
      await this.updateRedis(change);
      // Publish after the delete. An instance told earlier could copy the old entry from Redis.
      await this.bus.publish({ ...change, deleted: this.entryNames(change) });
    }
  }

  /** Another app, or another deploy, cannot name this build's entries. So we delete them for it. */
  private receive(change: Invalidation): void {
    this.forget(change);
    const { deleted } = change;
    if (!deleted || this.entryNames(change).every((name) => deleted.includes(name))) return;
    // A read may copy the old entry until it is gone, so forget again afterwards.
    this.updateRedis(change).then(
      () => this.forget(change),
      () => undefined,
    );
  }

  /** Deletes the leases as well, which stops a load in flight from storing the old value. */
  private async updateRedis(change: Change): Promise<void> {
    const { redis } = this;
    const entries = this.entryNames(change).flatMap((name) =>
      change.keys.map((key) => entryKeys(redis, name, entryIdOf(key))),
    );
    await Promise.all([
      // A full Redis refuses the add, but still deletes and publishes.
      this.caches
        .find(change.cache)
        ?.filter?.bloom.add(change.keys)
        .catch(() => undefined),
      // One command for each key, because a sharded Redis refuses a command that spans its slots.
      redis.run((client) => Promise.all(entries.map((entry) => client.del(entry)))),
    ]);
  }

  /** There are none if this instance does not have the cache, as during a deploy. */
  private entryNames({ cache }: Change): string[] {
    const own = this.caches.find(cache);
    return own ? [own, ...own.routes].map(({ entries }) => entries.name) : [];
  }

  private forget({ cache, keys }: Change): void {
    this.caches.find(cache)?.forget(keys);
  }
}
