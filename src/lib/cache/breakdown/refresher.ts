import { withLifetime } from '../avalanche/lifetime.js';
import type { CacheServices } from '../cache-services.js';
import type { CacheSettings } from '../cache.definition.js';
import type { Layers } from '../layers.js';
import type { ReadPolicy } from '../read-policy.js';

/** `skipped`: another loader has it, or Redis is not trusted. */
export type Refresh = 'loaded' | 'absent' | 'fresh' | 'skipped' | 'failed';

/** Reloads entries behind the readers. The lease sees to it that one instance does. */
export class Refresher {
  loaded = 0;
  private readonly running = new Set<string>();

  constructor(
    private readonly settings: CacheSettings,
    private readonly layers: Layers,
    private readonly services: CacheServices,
  ) {}

  /** Loads the key into Redis, unless its entry has more than `minFreshMs` of freshness left. */
  async refresh(key: string, policy: ReadPolicy, minFreshMs: number): Promise<Refresh> {
    if (this.running.has(key)) return 'skipped';
    this.running.add(key);
    try {
      return await this.reload(key, policy, minFreshMs);
    } catch {
      return 'failed';
    } finally {
      this.running.delete(key);
    }
  }

  private async reload(key: string, policy: ReadPolicy, minFreshMs: number): Promise<Refresh> {
    const { entries, leases, origin } = this.layers;
    const { trust, clock } = this.services;
    const stamp = trust.stamp();
    const lookup = await entries.lookUp(key, stamp.at);
    if (lookup.kind === 'unreachable' || !trust.covers(stamp)) return 'skipped';
    const { epoch } = stamp.term;
    const current = lookup.kind === 'copy' && lookup.epoch === epoch;
    if (current && lookup.copy.freshUntil - clock.now() > minFreshMs) return 'fresh';

    const lease = await leases.take(key, lookup.fill, epoch);
    if (lease.kind !== 'granted') return 'skipped';
    const content = await leases.holding(lease, origin.load(key, 'background'));
    if (content.kind === 'absent' && !policy.cacheAbsent) {
      await leases.giveBack(lease, 'remove entry');
    } else {
      const copy = withLifetime(content, stamp.at, this.settings, policy.jitter);
      if ((await leases.fill(lease, copy, clock.now())) !== 'stored') return 'skipped';
    }
    this.loaded++;
    return content.kind === 'found' ? 'loaded' : 'absent';
  }
}
