import type { Freshness } from '../core/log/freshness.js';
import { EVERY_DEFENCE, type ReadPolicy, resolvePolicy } from '../core/read-request.js';
import type { ReadPath, Refresh } from '../core/read.js';
import type { ReadSettings } from '../core/settings.js';
import type { Shared } from '../core/shared.js';
import { Step } from '../support/tracing/step.js';

const MAX_RETRY_PAUSE_MS = 1000;
/** A key is checked at least this often, because Redis may lose an entry without notice. */
const MAX_PAUSE_MS = 5000;

/**
 * Keeps keys fresh in Redis and in the local cache. It reloads a key when one fifth of its TTL is
 * left, and checks it every few seconds until then. On a new instance, and in a new epoch, all keys
 * are due at once. That is how the cache is warmed up.
 */
export class Warmer {
  private dueAt = new Map<string, number>();
  private epoch: string | undefined;
  private readonly freshness: Freshness;
  private readonly leadMs: number;
  private readonly policy: ReadPolicy;

  constructor(
    private readonly settings: Pick<ReadSettings, 'ttlMs'>,
    private readonly path: ReadPath,
    { freshness, switches }: Shared,
  ) {
    this.freshness = freshness;
    this.leadMs = settings.ttlMs / 5;
    // Store no absent marker for a key that does not exist, since no reader asked for it.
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

  /** Loads the key unless more than a fifth of its TTL is left, and says when to check it again. */
  async warm(key: string): Promise<{ result: Refresh; dueAt: number }> {
    const { ttlMs } = this.settings;
    const now = this.freshness.reader().at;
    // A write may replace the entry with one of less jitter, but none expires before `now + ttlMs`.
    const latest = now + Math.min(ttlMs - this.leadMs, MAX_PAUSE_MS);

    let found = await this.lookUp(key);
    if (found === 'absent') return { result: 'absent', dueAt: latest };
    let result: Refresh = 'fresh';
    if (!found) {
      result = await this.path.refresh(key, this.policy, this.leadMs);
      if (result === 'absent') return { result, dueAt: latest };
      found = await this.lookUp(key);
    }
    if (!found || found === 'absent') {
      return { result, dueAt: now + Math.min(this.leadMs / 4, MAX_RETRY_PAUSE_MS) };
    }
    // Make the local copy in a flight, because only flights are told about invalidations.
    const reader = this.freshness.reader();
    await this.path
      .read({ id: key, policy: this.policy, reader, trace: Step.UNWATCHED })
      .catch(() => undefined);
    return { result, dueAt: Math.min(found.lastFifthAt, latest) };
  }

  /** Gives nothing if the key needs a load. */
  private async lookUp(key: string): Promise<{ lastFifthAt: number } | 'absent' | undefined> {
    const reader = this.freshness.reader();
    const lookup = await this.path.entries.lookUp(key, reader);
    if (lookup.kind !== 'current') return undefined;
    if (lookup.copy.content.kind === 'absent') return 'absent';
    const lastFifthAt = lookup.copy.expiresAt - this.leadMs;
    return lastFifthAt > reader.at ? { lastFifthAt } : undefined;
  }
}
