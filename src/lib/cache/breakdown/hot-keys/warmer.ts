import type { Freshness } from '../../../changes/freshness.js';
import type { Switches } from '../../../support/defences.js';
import { Step } from '../../../support/tracing/step.js';
import type { CacheSettings } from '../../cache.definition.js';
import type { EntryStore } from '../../copies/entry-store.js';
import type { ReadPath } from '../../read-path.js';
import { EVERY_DEFENCE, type ReadPolicy, resolvePolicy } from '../../read-policy.js';
import type { Refresh, Refresher } from '../refresher.js';

const MAX_RETRY_PAUSE_MS = 1000;
/** Redis may lose an entry at any time, and nothing tells us. */
const MAX_PAUSE_MS = 5000;

/**
 * Keeps keys fresh in Redis, with a copy in this process. It looks at a key when the last fifth of
 * its entry's life begins, and every few seconds until then. For a new instance, and in a new epoch,
 * every key is due at once: that is the warm-up.
 */
export class Warmer {
  private dueAt = new Map<string, number>();
  private epoch: string | undefined;
  private readonly leadMs: number;
  private readonly policy: ReadPolicy;

  constructor(
    private readonly settings: CacheSettings,
    private readonly entries: EntryStore,
    private readonly refresher: Refresher,
    private readonly path: ReadPath,
    private readonly freshness: Freshness,
    switches: Switches,
  ) {
    this.leadMs = settings.ttlMs / 5;
    // A key that turns out to be absent is not worth a marker that no reader asked for.
    this.policy = resolvePolicy({ ...EVERY_DEFENCE, cacheAbsent: false }, switches);
  }

  /** Warms those of the keys that are due. Their loads share one query. */
  async keepWarm(keys: string[]): Promise<void> {
    const epoch = this.freshness.trustedEpoch;
    if (!epoch) return;
    if (epoch !== this.epoch) this.dueAt.clear();
    this.epoch = epoch;
    const now = this.freshness.reader().at;
    this.dueAt = new Map(keys.map((key) => [key, this.dueAt.get(key) ?? now]));
    const due = keys.filter((key) => this.dueAt.get(key)! <= now);
    await Promise.all(due.map(async (key) => this.dueAt.set(key, (await this.warm(key)).dueAt)));
  }

  /** Loads the key unless it is fresh beyond its last fifth, and says when to look again. */
  async warm(key: string): Promise<{ outcome: Refresh; dueAt: number }> {
    const { ttlMs } = this.settings;
    const now = this.freshness.reader().at;
    // A write may replace the entry with one of less jitter, but none expires before `now + ttlMs`.
    const latest = now + Math.min(ttlMs - this.leadMs, MAX_PAUSE_MS);

    let found = await this.lookUp(key);
    if (found === 'absent') return { outcome: 'absent', dueAt: latest };
    let outcome: Refresh = 'fresh';
    if (!found) {
      outcome = await this.refresher.refresh(key, this.policy, this.leadMs);
      if (outcome === 'absent') return { outcome, dueAt: latest };
      found = await this.lookUp(key);
    }
    if (!found || found === 'absent') {
      return { outcome, dueAt: now + Math.min(this.leadMs / 4, MAX_RETRY_PAUSE_MS) };
    }
    // Only the read path may make a local copy, since only its flights hear of invalidations.
    const reader = this.freshness.reader();
    await this.path
      .read({ key, policy: this.policy, reader, trace: Step.UNWATCHED })
      .catch(() => undefined);
    return { outcome, dueAt: Math.min(found.lastFifthAt, latest) };
  }

  /** Gives nothing if the key needs a load. */
  private async lookUp(key: string): Promise<{ lastFifthAt: number } | 'absent' | undefined> {
    const reader = this.freshness.reader();
    const lookup = await this.entries.lookUp(key, reader);
    if (lookup.kind !== 'current') return undefined;
    if (lookup.copy.content.kind === 'absent') return 'absent';
    const lastFifthAt = lookup.copy.freshUntil - this.leadMs;
    return lastFifthAt > reader.at ? { lastFifthAt } : undefined;
  }
}
