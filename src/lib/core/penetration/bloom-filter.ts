import { setTimeout as sleep } from 'node:timers/promises';
import { Logger } from '@nestjs/common';
import { Loop } from '../../support/loop.js';
import { StateLog } from '../../support/logs.js';
import { keyOfEntry } from '../copies/entry-id.js';
import type { Stamped } from '../log/freshness.js';
import type { Stamp } from '../log/stamp.js';
import type { Read } from '../read-request.js';
import type { Shared } from '../shared.js';
import type { ExistingKeys } from './existing-keys.js';
import { buildFilter, type BuildResult, type FilterOptions } from './filter-build.js';
import { type FilterStatus, FilterStore } from './filter-store.js';

const CHECK_PAUSE_MS = 250;
const HIGHEST_PAUSE_MS = 500;
const RETRY_PAUSE_MS = 1000;

export interface FilterStats {
  /** As of the last check. Missing while there is no usable filter. */
  status: FilterStatus | undefined;
  builds: number;
}

/**
 * A cache's Bloom filter. It holds every key that exists, in a few bits each, so it can say "this
 * key was never created" without a query. It may say "maybe" for a missing key, which costs a load.
 *
 * A wrong "no" would hide a row. So the filter has a stamp, as a copy has, and every instance keeps
 * it up to date: it adds the keys that the log names, and rebuilds the filter when that is not enough.
 *
 *     filter-store.ts    the bits in Redis
 *     existing-keys.ts   which keys exist: a scan of the table, and then the log
 *     filter-build.ts    the rebuild
 */
export class BloomFilter {
  private readonly counts: FilterStats = { status: undefined, builds: 0 };
  private readonly store: FilterStore;
  private readonly options: Required<FilterOptions>;
  private readonly logger = new StateLog('BloomFilter');
  // Errors are ignored, because the gate and the Redis connection already log their failures.
  private readonly loops = [
    new Loop(CHECK_PAUSE_MS, (stopping) => this.keepUp(stopping), ignore),
    new Loop(HIGHEST_PAUSE_MS, () => this.readHighest(), ignore),
  ];

  /** `name` is the filter's name in Redis. */
  constructor(
    name: string,
    { backend = 'bitmap', falsePositiveRate = 0.001, rebuildEveryMs = 3_600_000 }: FilterOptions,
    private readonly keys: ExistingKeys,
    private readonly tagsOfAbsent: (key: string) => string[],
    private readonly shared: Shared,
  ) {
    this.store = new FilterStore(shared.redis, name);
    this.options = { backend, falsePositiveRate, rebuildEveryMs };
  }

  /**
   * The filter's "no" is treated as a copy of an absent key that has the filter's stamp, so it must
   * pass the same check. Gives that stamp if it passes, and nothing if the key may exist.
   */
  rulesOut({ id, reader, trace }: Read): Promise<Stamped | undefined> {
    return trace.time('bloom', async () => {
      const key = keyOfEntry(id);
      const answer = await this.store.ask(key);
      if (answer.kind === 'maybe' || this.keys.mayBeUnrecorded(key, answer.last)) return undefined;
      let tags: string[];
      try {
        tags = this.tagsOfAbsent(key);
      } catch {
        // `dependsOn` threw. The load will get the same error, and will report it.
        return undefined;
      }
      const absence = { stamp: answer.stamp, tags, queriedAt: -Infinity };
      return (await this.shared.catchUp.passes(absence, reader)) ? absence : undefined;
    });
  }

  /** A write calls it, so that a new row is found at once, and not only when the log names it. */
  add(keys: string[]): Promise<void> {
    return this.store.add(keys);
  }

  stats(): FilterStats {
    return { ...this.counts };
  }

  async rebuild(stopping?: AbortSignal): Promise<BuildResult> {
    if (!this.shared.freshness.trustedEpoch) throw new Error('the log cannot be read just now');
    const result = await buildFilter(this.store, this.keys, this.options, stopping);
    if (result.kind === 'built') {
      this.counts.builds++;
      const { cache } = this.keys;
      new Logger('BloomFilter').log(`Built the ${cache} filter from ${result.keys} keys`);
    }
    return result;
  }

  async start(): Promise<void> {
    if (this.options.backend === 'redis-bloom') await this.store.requireBloomCommands();
    for (const loop of this.loops) void loop.start();
  }

  async stop(): Promise<void> {
    await Promise.all(this.loops.map((loop) => loop.stopSoon()));
  }

  private async keepUp(stopping: AbortSignal): Promise<void> {
    const status = await this.usableStatus().catch((error: unknown) => {
      this.counts.status = undefined;
      throw error;
    });
    this.counts.status = status;
    // Advance the filter even if a rebuild is due, because the rebuild may be slow or may fail.
    if (status) await this.advance(status.stamp);
    if (status && !this.isDue(status)) return;
    try {
      await this.rebuild(stopping);
      this.logger.working(`The ${this.keys.cache} filter can be built again`);
    } catch (error) {
      stopping.throwIfAborted();
      this.logger.broken(`Could not build the ${this.keys.cache} filter`, error);
      await sleep(RETRY_PAUSE_MS, undefined, { signal: stopping });
    }
  }

  /** Gives nothing if the filter needs a rebuild. Rejects if this instance cannot tell. */
  private async usableStatus(): Promise<FilterStatus | undefined> {
    if (!this.shared.freshness.trustedEpoch) throw new Error('the instance has no trust');
    const status = await this.store.status();
    if (!status || this.keys.namesAllKeysAfter(status.stamp)) return status;
    // The stamp may be from an instance that has read further than we have.
    const reader = this.shared.freshness.reader('strong');
    await this.shared.catchUp.now();
    if (!this.shared.freshness.trusts(reader)) throw new Error('the instance could not catch up');
    return this.keys.namesAllKeysAfter(status.stamp) ? status : undefined;
  }

  private async advance(from: Stamp): Promise<void> {
    for (const { keys, stamp } of this.keys.loggedAfter(from)) {
      if (!(await this.store.advance(from, stamp, keys))) return;
      from = stamp;
    }
  }

  private isDue({ backend, last, count, capacity, ageMs }: FilterStatus): boolean {
    return (
      ageMs >= this.options.rebuildEveryMs ||
      count > capacity ||
      this.keys.countPast(last, count) > capacity ||
      // Switch the backend only once. Otherwise instances with different settings would keep
      // rebuilding each other's filter.
      (backend !== this.options.backend && this.counts.builds === 0)
    );
  }

  /** Only the filter needs the highest key, so the query is skipped while Redis is unreachable. */
  private async readHighest(): Promise<void> {
    if (this.shared.freshness.trustedEpoch && this.store.isReachable) await this.keys.readHighest();
  }
}

function ignore(): void {}
