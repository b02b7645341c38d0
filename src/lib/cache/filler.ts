import type { CatchUp } from '../changes/catch-up.js';
import type { Freshness } from '../changes/freshness.js';
import { OnceLog } from '../support/once-log.js';
import { lifetimeOf } from './avalanche/lifetime.js';
import type { Fill, Lease, Leases } from './breakdown/leases.js';
import type { CacheSettings } from './cache.definition.js';
import type { Copy } from './copies/answer.js';
import type { Origin } from './loading/origin.js';
import type { Packed } from './loading/packer.js';
import type { Read } from './read.js';

export interface Loaded {
  copy: Copy;
  /** Set if it was made from another cache's value that was marked stale. */
  staleBecause: Packed['staleBecause'];
  /** `unwanted`: it is marked, or it is absent and the policy does not cache that. Never rejects. */
  filling: Promise<Fill | 'unwanted'>;
}

/** The one routine that loads a key and stores it, for misses, refreshes and warm-ups alike. */
export class Filler {
  private readonly log = new OnceLog('Cache');

  constructor(
    private readonly settings: CacheSettings,
    private readonly origin: Origin,
    private readonly leases: Leases,
    private readonly freshness: Freshness,
    private readonly catchUp: CatchUp,
  ) {}

  /** Only the holder of the lease stores in Redis. `likelyTags` are those of the copy that it replaces. */
  async load(
    { key, policy, handler, outer }: Omit<Read, 'reader'>,
    lane: 'miss' | 'background',
    lease?: Lease,
    likelyTags: readonly string[] = this.settings.tagsOf(key),
  ): Promise<Loaded> {
    const { settings, origin, leases, freshness } = this;
    if (lease) await this.catchUp.beforeFill(likelyTags);

    const { stamp, queriedAt } = freshness.beforeQuery(likelyTags);
    const gated = policy.gate || lane === 'background';
    const loading = origin.load({ key, handler, outer, lane: gated ? lane : undefined });
    const packed = await leases.holding(lease, loading);
    const { content, tags, staleBecause } = packed;
    const { freshUntil, usableUntil } = lifetimeOf(packed, queriedAt, settings, policy.jitter);
    const copy = { content, freshUntil, usableUntil, stamp, tags, queriedAt };
    if (lane === 'miss') this.warnIfSlow(freshness.reader().at - queriedAt);
    const isWanted = !staleBecause && (content.kind === 'found' || policy.cacheAbsent);
    return { copy, staleBecause, filling: this.fill(copy, isWanted, lease) };
  }

  private async fill(copy: Copy, isWanted: boolean, lease?: Lease): Loaded['filling'] {
    const fits = isWanted && this.fitsInRedis(copy);
    if (lease && fits) return this.leases.fill(lease, copy);
    if (lease) await this.leases.giveBack(lease, 'remove entry');
    return isWanted ? 'not-stored' : 'unwanted';
  }

  /** A very large command would time out, and cost every cache its link to Redis. */
  private fitsInRedis({ content }: Copy): boolean {
    const { name, maxEntryBytes } = this.settings;
    if (content.kind === 'absent' || Buffer.byteLength(content.body) <= maxEntryBytes) return true;
    this.log.warn(
      `A value of "${name}" is larger than its maxEntryBytes (${maxEntryBytes}), so it is not ` +
        'stored in Redis. Each instance keeps its own copy, if that fits in localMaxBytes.',
    );
    return false;
  }

  private warnIfSlow(tookMs: number): void {
    const { name, timeoutMs } = this.settings;
    if (tookMs <= timeoutMs) return;
    this.log.warn(
      `A load of "${name}" took longer than the ${timeoutMs} ms that its readers wait. ` +
        'It is stored for later readers. If such loads are normal, raise timeoutMs.',
    );
  }
}
