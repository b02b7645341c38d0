import type { Freshness } from '../log/freshness.js';
import { Step } from '../../support/tracing/step.js';
import { untraced } from '../../support/tracing/untraced.js';
import type { CacheSettings } from '../../caches/cache.definition.js';
import type { EntryStore } from '../copies/entries.js';
import type { Filler } from '../filler.js';
import type { ReadPolicy } from '../read-request.js';
import type { Leases } from './lease.js';

/** `skipped` means that another load is running, Redis is down, or the instance has no trust. */
export type Refresh = 'loaded' | 'absent' | 'fresh' | 'skipped' | 'failed';

/** Reloads entries in the background. The lease makes sure that only one instance does. */
export class Refresher {
  loaded = 0;
  private readonly running = new Set<string>();

  constructor(
    private readonly settings: Pick<CacheSettings, 'strategy'>,
    private readonly entries: EntryStore,
    private readonly leases: Leases,
    private readonly filler: Filler,
    private readonly freshness: Freshness,
  ) {}

  /** Starts to reload an expired entry, unless the cache's strategy is that its readers wait. */
  takesOver(key: string, policy: ReadPolicy): boolean {
    if (this.settings.strategy === 'mutex') return false;
    // If the key no longer exists, its entry is deleted. The next reader stores the absent marker.
    void untraced(() => this.refresh(key, { ...policy, cacheAbsent: false }, 0));
    return true;
  }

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
    const reader = this.freshness.reader();
    const lookup = await this.entries.lookUp(key, reader);
    if (lookup.kind === 'unreachable' || !this.freshness.trusts(reader)) return 'skipped';
    if (lookup.kind === 'current' && lookup.copy.freshUntil - reader.at > minFreshMs)
      return 'fresh';

    const lease = await this.leases.take(key, lookup.fill);
    if (lease.kind !== 'granted') return 'skipped';
    const { copy, staleBecause, filling } = await this.filler.load(
      { key, policy, trace: Step.UNWATCHED },
      'background',
      lease,
      lookup.copy,
    );
    if (staleBecause) return 'failed';
    const fill = await filling;
    if (fill !== 'stored' && fill !== 'unwanted') return 'skipped';
    this.loaded++;
    return copy.content.kind === 'found' ? 'loaded' : 'absent';
  }
}
