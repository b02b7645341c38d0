import type { CatchUp } from './log/catch-up.js';
import type { Freshness, Provenance } from './log/freshness.js';
import { OnceLog } from '../support/once-log.js';
import type { Lane } from './avalanche/gate.js';
import { lifetimeOf } from './avalanche/jitter.js';
import type { Fill, Lease, Leases } from './breakdown/lease.js';
import type { CacheSettings } from '../caches/cache.definition.js';
import type { Copy } from './copies/copy.js';
import { NotCacheable } from './not-cacheable.js';
import type { Origin } from '../caches/origin.js';
import type { Packed } from '../caches/packer.js';
import { isOutage } from './errors.js';
import type { Read } from './old-read.js';

export interface Loaded {
  copy: Copy;
  /** The stamp and time of the load itself. Those of the copy may be older. */
  query: Provenance;
  /** Set if it was made from another cache's value that was marked stale. */
  staleBecause: Packed['staleBecause'];
  /**
   * The result of storing the copy. It never rejects. `unwanted` means that the value is marked as
   * stale, or that the key is absent and the policy does not cache absent keys.
   */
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

  /** Only the holder of the lease stores in Redis. `old` is the copy that it replaces. */
  async load(
    { key, policy, trace, handler, outer, callerBeganAt }: Omit<Read, 'reader'>,
    lane: 'miss' | 'background',
    lease?: Lease,
    old?: Copy,
  ): Promise<Loaded> {
    const { settings, origin, leases, freshness } = this;
    const likelyTags = old?.tags ?? settings.tagsOf(key);
    if (lease) await this.catchUp.beforeFill(likelyTags, trace);

    const { stamp, queriedAt } = freshness.beforeQuery(likelyTags);
    // A handler can use rows that were read before it began. Its copy must be as old as they are:
    //
    //     request: middleware reads v1 ........... handler puts v1 into its value
    //     writer:                      commit v2
    const age = callerBeganAt === undefined ? { stamp, queriedAt } : freshness.asOf(callerBeganAt);
    const gated = policy.gate || lane === 'background';
    const isPaced = lane === 'miss' && !old && settings.newKeysPerSecond !== undefined;
    const atGate: Lane = isPaced ? 'newKey' : lane;
    const ask = { key, trace, handler, outer, lane: gated ? atGate : undefined };
    const packed = await leases.holding(lease, origin.load(ask)).catch((error: unknown) => {
      this.afterFailure(error, lane, lease);
      throw error;
    });
    const { content, tags, staleBecause } = packed;
    const { freshUntil, usableUntil } = lifetimeOf(packed, queriedAt, settings, policy.jitter);
    const copy = { content, freshUntil, usableUntil, tags, ...age };
    if (lane === 'miss') this.warnIfSlow(freshness.reader().at - queriedAt);
    const isWanted = content.kind === 'found' || policy.cacheAbsent;
    const filling = staleBecause
      ? this.leaveAsItIs(lease)
      : trace.time('fill', () => this.fill(copy, isWanted, lease), String);
    return { copy, query: { stamp, tags, queriedAt }, staleBecause, filling };
  }

  private async fill(copy: Copy, isWanted: boolean, lease?: Lease): Loaded['filling'] {
    const fits = isWanted && this.fitsInRedis(copy);
    if (lease && fits) return this.leases.fill(lease, copy);
    if (lease) await this.leases.giveBack(lease, 'remove entry');
    return isWanted ? 'not-stored' : 'unwanted';
  }

  /** The database is failing, so other instances may need the old entry as their fallback. */
  private async leaveAsItIs(lease?: Lease): Loaded['filling'] {
    if (lease) await this.leases.giveBack(lease, 'keep entry');
    return 'unwanted';
  }

  private afterFailure(error: unknown, lane: 'miss' | 'background', lease?: Lease): void {
    // If the new value cannot be cached, nothing will replace the old entry. Remove that entry, or
    // it would be served until its grace period ends.
    const isRefused = error instanceof NotCacheable;
    if (lease) void this.leases.giveBack(lease, isRefused ? 'remove entry' : 'keep entry');
    // No caller sees the error of a refresh, so log it. The gate already logs database failures.
    if (lane === 'background' && !isRefused && !isOutage(error)) {
      this.log.warn(`A refresh of "${this.settings.name}" failed.`, error);
    }
  }

  /** A very large command would time out, and that drops the Redis connection of every cache. */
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
