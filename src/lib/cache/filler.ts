import type { CatchUp } from '../changes/catch-up.js';
import type { Freshness } from '../changes/freshness.js';
import { lifetimeOf } from './avalanche/lifetime.js';
import type { Origin } from './avalanche/origin.js';
import type { Fill, Lease, Leases } from './breakdown/leases.js';
import type { CacheSettings } from './cache.definition.js';
import type { Copy } from './copies/answer.js';
import type { Read } from './read.js';

export interface Loaded {
  copy: Copy;
  /** `unwanted`: the key is absent, and the policy does not cache that. It never rejects. */
  filling: Promise<Fill | 'unwanted'>;
}

/** The one routine that loads a key and stores it, for misses, refreshes and warm-ups alike. */
export class Filler {
  constructor(
    private readonly settings: CacheSettings,
    private readonly origin: Origin,
    private readonly leases: Leases,
    private readonly freshness: Freshness,
    private readonly catchUp: CatchUp,
  ) {}

  /** Only the holder of the lease stores in Redis. */
  async load(
    { key, policy, handler }: Pick<Read, 'key' | 'policy' | 'handler'>,
    lane: 'miss' | 'background',
    lease?: Lease,
  ): Promise<Loaded> {
    const { settings, origin, leases } = this;
    const tags = settings.tagsOf(key);
    if (lease) await this.catchUp.beforeFill(tags);

    const { stamp, queriedAt } = this.freshness.beforeQuery(tags);
    const loading =
      policy.gate || lane === 'background'
        ? origin.load(key, lane, handler)
        : origin.loadWithoutGate(key, handler);
    const content = await leases.holding(lease, loading);
    const { freshUntil, usableUntil } = lifetimeOf(content, queriedAt, settings, policy.jitter);
    const copy = { content, freshUntil, usableUntil, stamp, tags, queriedAt };
    return {
      copy,
      filling: this.fill(copy, content.kind === 'found' || policy.cacheAbsent, lease),
    };
  }

  private async fill(copy: Copy, wanted: boolean, lease?: Lease): Loaded['filling'] {
    if (wanted) return lease ? this.leases.fill(lease, copy) : 'not-stored';
    if (lease) await this.leases.giveBack(lease, 'remove entry');
    return 'unwanted';
  }
}
