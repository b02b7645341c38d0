import type { Term } from '../../../changes/trust.js';
import type { CacheServices } from '../../cache-services.js';
import type { CacheSettings } from '../../cache.definition.js';
import type { EntryStore } from '../../copies/entry-store.js';
import type { ReadPath } from '../../read-path.js';
import { EVERY_DEFENCE, type ReadPolicy, resolvePolicy } from '../../read-policy.js';
import type { Refresh, Refresher } from '../refresher.js';

const MAX_RETRY_PAUSE_MS = 1000;

/**
 * Keeps keys fresh in Redis, with a copy in this process. It remembers when each entry's last fifth
 * begins, and asks Redis nothing until then. A new instance remembers nothing and a new epoch makes
 * it forget, so for both every key is due at once: that is the warm-up.
 */
export class Warmer {
  private dueAt = new Map<string, number>();
  private term: Term | undefined;
  private readonly leadMs: number;
  private readonly policy: ReadPolicy;

  constructor(
    private readonly settings: CacheSettings,
    private readonly entries: EntryStore,
    private readonly refresher: Refresher,
    private readonly path: ReadPath,
    private readonly services: CacheServices,
  ) {
    this.leadMs = settings.ttlMs / 5;
    // A key that turns out to be absent is not worth a marker that no reader asked for.
    this.policy = resolvePolicy({ ...EVERY_DEFENCE, cacheAbsent: false }, services.switches);
  }

  /** Warms those of the keys that are due. Their loads share one query. */
  async keepWarm(keys: string[]): Promise<void> {
    const { term, at: now } = this.services.trust.stamp();
    if (!term) return;
    if (term !== this.term) this.dueAt.clear();
    this.term = term;
    this.dueAt = new Map(keys.map((key) => [key, this.dueAt.get(key) ?? now]));
    const due = keys.filter((key) => this.dueAt.get(key)! <= now);
    await Promise.all(due.map(async (key) => this.dueAt.set(key, (await this.warm(key)).dueAt)));
  }

  /** Loads the key unless it is fresh beyond its last fifth, and says when to look again. */
  async warm(key: string): Promise<{ outcome: Refresh; dueAt: number }> {
    const { ttlMs } = this.settings;
    const now = this.services.clock.now();
    // A write may replace the entry with one of less jitter, but none expires before `now + ttlMs`.
    const latest = now + ttlMs - this.leadMs;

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
    await this.path.read(key, this.policy).catch(() => undefined);
    return { outcome, dueAt: Math.min(found.lastFifthAt, latest) };
  }

  /** Gives nothing if the key needs a load. */
  private async lookUp(key: string): Promise<{ lastFifthAt: number } | 'absent' | undefined> {
    const { term, at: now } = this.services.trust.stamp();
    const lookup = await this.entries.lookUp(key, now);
    if (lookup.kind !== 'copy' || lookup.epoch !== term?.epoch) return undefined;
    if (lookup.copy.content.kind === 'absent') return 'absent';
    const lastFifthAt = lookup.copy.freshUntil - this.leadMs;
    return lastFifthAt > now ? { lastFifthAt } : undefined;
  }
}
