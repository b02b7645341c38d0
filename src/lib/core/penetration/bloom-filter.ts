import type { CatchUp } from '../log/catch-up.js';
import type { Provenance } from '../log/freshness.js';
import type { Reader } from '../log/reader.js';
import { keyOfEntry } from '../copies/entry-id.js';
import type { BloomFilter } from './filter-store.js';
import type { BuildOutcome } from './filter-build.js';
import type { FilterKeeper, FilterStats } from './filter-keeper.js';
import type { KeySource } from './existing-keys.js';

/** A cache's Bloom filter, and the rule for when its "no" may be believed. */
export class KeyFilter {
  constructor(
    private readonly tagsOfAbsent: (key: string) => string[],
    readonly bloom: BloomFilter,
    private readonly source: KeySource,
    private readonly keeper: FilterKeeper,
    private readonly catchUp: CatchUp,
  ) {}

  /**
   * The filter's "no" is treated as a copy of an absent key that has the filter's stamp, so it must
   * pass the same check. Gives its provenance if it passes, and nothing if the key may exist.
   */
  async rulesOut(id: string, reader: Reader): Promise<Provenance | undefined> {
    const key = keyOfEntry(id);
    const verdict = await this.bloom.ask(key);
    if (verdict.kind === 'maybe' || this.source.mayBeUnrecorded(key, verdict.last))
      return undefined;
    let tags: string[];
    try {
      tags = this.tagsOfAbsent(key);
    } catch {
      // `dependsOn` threw. The load will get the same error, and will report it.
      return undefined;
    }
    const provenance = { stamp: verdict.stamp, tags, queriedAt: -Infinity };
    return (await this.catchUp.passes(provenance, reader)) ? provenance : undefined;
  }

  rebuild(stopping?: AbortSignal): Promise<BuildOutcome> {
    return this.keeper.rebuild(stopping);
  }

  stats(): FilterStats {
    return { ...this.keeper.stats };
  }

  start(): Promise<void> {
    return this.keeper.start();
  }

  stop(): Promise<void> {
    return this.keeper.stop();
  }
}
