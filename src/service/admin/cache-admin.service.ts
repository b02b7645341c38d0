import { HttpStatus, Injectable } from '@nestjs/common';
import {
  BreakwaterException,
  Cache,
  Heartbeat,
  InjectCache,
  invalidateEverything,
  RedisConnection,
  Transactions,
} from '../../lib/index.js';
import type { HotKeyStats } from '../../lib/hot-keys/hot-keys.js';
import type { Refresh } from '../../lib/core/read.js';
import { productCache } from '../products/product.cache.js';

@Injectable()
export class CacheAdminService {
  constructor(
    @InjectCache(productCache) private readonly cache: Cache,
    private readonly transactions: Transactions,
    private readonly heartbeat: Heartbeat,
    private readonly redis: RedisConnection,
  ) {}

  hotKeys(limit?: number): HotKeyStats {
    const stats = this.cache.hotKeys.stats();
    return { ...stats, keys: stats.keys.slice(0, limit) };
  }

  /** As a write does it, with an outbox row, so that it holds with Redis down. */
  invalidate(id: string): Promise<void> {
    return this.transactions.run(async (tx) => tx.invalidate(productCache, id));
  }

  invalidateAll(): Promise<void> {
    return this.transactions.run((tx) => invalidateEverything(tx.manager));
  }

  warmUp(ids?: string[]): Promise<Record<Refresh, number>> {
    this.requireTrust();
    return this.cache.hotKeys.warm(ids);
  }

  async rebuildFilter(): Promise<{ keys: number }> {
    this.requireTrust();
    const outcome = await this.cache.filter!.rebuild().catch((cause: unknown) => {
      throw unavailable('rebuild-failed', 'MySQL or Redis failed during the rebuild.', cause);
    });
    if (outcome.kind === 'built') return { keys: outcome.keys };
    const detail = 'The filter is being rebuilt already.';
    throw new BreakwaterException(HttpStatus.CONFLICT, 'rebuild-running', detail, 1);
  }

  private requireTrust(): void {
    if (this.heartbeat.state.trusted && this.redis.state === 'up') return;
    throw unavailable(
      'cache-untrusted',
      'Nothing can be stored until Redis and MySQL both answer.',
    );
  }
}

function unavailable(code: string, detail: string, cause?: unknown): BreakwaterException {
  return new BreakwaterException(HttpStatus.SERVICE_UNAVAILABLE, code, detail, 1, cause);
}
