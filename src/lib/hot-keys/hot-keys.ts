// Finds the keys that are read most, and refreshes them before their readers see them expire:
//
//     read → sample ⇢ sketch and top keys ⇢ sum over the fleet ⇢ refresh
//            ranking.ts                     shared-rankings.ts   warmer.ts
//
// Only the first step runs in a request. Read `ranking.ts` next.
import { chunks } from '../support/chunks.js';
import type { Clock } from '../support/clock.js';
import { Loop } from '../support/loop.js';
import { entryIdOf } from '../core/copies/entry-id.js';
import type { ReadPath, Refresh } from '../core/read.js';
import type { ReadSettings } from '../core/settings.js';
import type { Shared } from '../core/shared.js';
import { merge, type Ranking, ReadSample, RecentReads, TopKeys } from './ranking.js';
import { SharedRankings } from './shared-rankings.js';
import { Warmer } from './warmer.js';

export const MAX_HOT_KEYS = 100;
const SAMPLE_SIZE = 2048;
const EXCHANGE_PAUSE_MS = 1000;

export interface HotKey {
  key: string;
  readsPerSecond: number;
  /** The key's share of all reads that found a value, from 0 to 1. */
  share: number;
}

/** Estimates for the last few seconds. Reads of keys that do not exist are not counted. */
export interface HotKeyStats {
  /** Whose reads are counted. It is `instance` while Redis is unreachable. */
  scope: 'fleet' | 'instance';
  readsPerSecond: number;
  /** The share of the reads that go to the first 1, 10 and 100 keys. */
  concentration: { top1: number; top10: number; top100: number };
  /** The 100 that are read most, highest first. */
  keys: HotKey[];
}

/** The hot keys of one cache. */
export class HotKeys {
  readonly sample = new ReadSample(SAMPLE_SIZE);
  /** This instance's reads of the last few seconds. They are used for display, not for warming. */
  readonly recent = new RecentReads();
  private readonly own = new TopKeys();
  private others: Ranking | undefined;
  private countedAt: number;
  private readonly loops: Loop[];
  private readonly warmer: Warmer;
  private readonly rankings: SharedRankings;
  private readonly clock: Clock;

  constructor(
    private readonly settings: ReadSettings & { parseKey: (raw: string) => string },
    path: ReadPath,
    shared: Shared,
  ) {
    this.warmer = new Warmer(settings, path, shared);
    this.rankings = new SharedRankings(shared.redis, settings.name);
    this.clock = shared.clock;
    this.countedAt = this.clock.now();
    // The warmer must run several times in the last fifth of an entry's TTL, even if that is 1 s.
    const tickMs = Math.min(250, Math.max(20, settings.ttlMs / 20));
    // Errors are ignored, because the Redis connection and the gate already log their failures.
    const ignore = (): void => undefined;
    this.loops = [
      new Loop(tickMs, async () => this.count(), ignore),
      new Loop(EXCHANGE_PAUSE_MS, () => this.exchange(), ignore),
      new Loop(tickMs, () => this.warmer.keepWarm(this.hotSet()), ignore),
    ];
  }

  /** Loads the keys (by default the hot ones) at background priority, and counts each result. */
  async warm(rawKeys?: string[]): Promise<Record<Refresh, number>> {
    const keys = new Set(
      rawKeys?.map((key) => entryIdOf(this.settings.parseKey(key))) ??
        this.stats().keys.map(({ key }) => key),
    );
    const counts = { loaded: 0, fresh: 0, absent: 0, skipped: 0, failed: 0 };
    for (const some of chunks([...keys], MAX_HOT_KEYS)) {
      const warmed = await Promise.all(some.map((key) => this.warmer.warm(key)));
      for (const { result } of warmed) counts[result]++;
    }
    return counts;
  }

  stats(): HotKeyStats {
    const rankings = this.others ? [this.own.ranking, this.others] : [this.own.ranking];
    return { scope: this.others ? 'fleet' : 'instance', ...describeRankings(rankings) };
  }

  start(): void {
    for (const loop of this.loops) void loop.start();
  }

  async stop(): Promise<void> {
    await Promise.all(this.loops.map((loop) => loop.stopSoon()));
  }

  /**
   * A key is hot if it is read at least once a second and at least once per TTL. Refreshing a key
   * that is read less often would not save a load.
   */
  private hotSet(): string[] {
    const least = Math.max(1, 1000 / this.settings.ttlMs);
    return this.stats().keys.flatMap(({ key, readsPerSecond }) =>
      readsPerSecond >= least ? [key] : [],
    );
  }

  private count(): void {
    const now = this.clock.now();
    const { keys, weight } = this.sample.take();
    this.own.count(keys, weight, now - this.countedAt);
    this.recent.add(keys, weight, now);
    this.countedAt = now;
  }

  private async exchange(): Promise<void> {
    this.others = await this.rankings.exchange(this.own.ranking).catch(() => undefined);
  }
}

/** Combines the rankings of several instances into one set of statistics. */
export function describeRankings(rankings: Ranking[]): Omit<HotKeyStats, 'scope'> {
  const { total, rates } = merge(rankings);
  const keys = rates.slice(0, MAX_HOT_KEYS).map(([key, readsPerSecond]) => ({
    key,
    readsPerSecond,
    share: Math.min(1, readsPerSecond / total),
  }));
  // The sketch can overestimate, so a sum of shares can exceed 1.
  const top = (count: number): number =>
    Math.min(
      1,
      keys.slice(0, count).reduce((sum, { share }) => sum + share, 0),
    );
  return {
    readsPerSecond: total,
    concentration: { top1: top(1), top10: top(10), top100: top(100) },
    keys,
  };
}
