import { setTimeout as sleep } from 'node:timers/promises';
import { Logger } from '@nestjs/common';
import type { CatchUp } from '../log/catch-up.js';
import type { Freshness } from '../log/freshness.js';
import type { Stamp } from '../log/stamp.js';
import { Loop } from '../../support/loop.js';
import { StateLog } from '../../support/state-log.js';
import type { BloomFilter, FilterStatus } from './filter-store.js';
import { type BuildOutcome, buildFilter } from './filter-build.js';
import type { FilterOptions } from './filter.options.js';
import type { KeySource } from './existing-keys.js';

const CHECK_PAUSE_MS = 250;
const HIGHEST_PAUSE_MS = 500;
const RETRY_PAUSE_MS = 1000;

export interface FilterStats {
  /** As of the last check. Missing while there is no usable filter. */
  status: FilterStatus | undefined;
  builds: number;
}

/**
 * Adds newly logged keys to a Bloom filter, and rebuilds the filter when that is not enough. Every
 * instance does this.
 */
export class FilterKeeper {
  readonly stats: FilterStats = { status: undefined, builds: 0 };
  private readonly options: Required<FilterOptions>;
  private readonly log = new StateLog('BloomFilter');
  // Errors are ignored, because the gate and the Redis connection already log their failures.
  private readonly loops = [
    new Loop(CHECK_PAUSE_MS, (stopping) => this.keepUp(stopping), ignore),
    new Loop(HIGHEST_PAUSE_MS, () => this.readHighest(), ignore),
  ];

  constructor(
    { backend = 'bitmap', falsePositiveRate = 0.001, rebuildEveryMs = 3_600_000 }: FilterOptions,
    private readonly bloom: BloomFilter,
    private readonly source: KeySource,
    private readonly freshness: Freshness,
    private readonly catchUp: CatchUp,
  ) {
    this.options = { backend, falsePositiveRate, rebuildEveryMs };
  }

  async rebuild(stopping?: AbortSignal): Promise<BuildOutcome> {
    if (!this.freshness.trustedEpoch) throw new Error('the log cannot be read just now');
    const outcome = await buildFilter(this.bloom, this.source, this.options, stopping);
    if (outcome.kind === 'built') {
      this.stats.builds++;
      const { cache } = this.source;
      new Logger('BloomFilter').log(`Built the ${cache} filter from ${outcome.keys} keys`);
    }
    return outcome;
  }

  async start(): Promise<void> {
    if (this.options.backend === 'redis-bloom') await this.bloom.requireBloomCommands();
    for (const loop of this.loops) void loop.start();
  }

  async stop(): Promise<void> {
    await Promise.all(this.loops.map((loop) => loop.stopSoon()));
  }

  private async keepUp(stopping: AbortSignal): Promise<void> {
    const status = await this.usableStatus().catch((error: unknown) => {
      this.stats.status = undefined;
      throw error;
    });
    this.stats.status = status;
    // Advance the filter even if a rebuild is due, because the rebuild may be slow or may fail.
    if (status) await this.advance(status.stamp);
    if (status && !this.isDue(status)) return;
    try {
      await this.rebuild(stopping);
      this.log.working(`The ${this.source.cache} filter can be built again`);
    } catch (error) {
      stopping.throwIfAborted();
      this.log.broken(`Could not build the ${this.source.cache} filter`, error);
      await sleep(RETRY_PAUSE_MS, undefined, { signal: stopping });
    }
  }

  /** Gives nothing if the filter needs a rebuild. Rejects if this instance cannot tell. */
  private async usableStatus(): Promise<FilterStatus | undefined> {
    if (!this.freshness.trustedEpoch) throw new Error('the instance has no trust');
    const status = await this.bloom.status();
    if (!status || this.source.namesAllKeysAfter(status.stamp)) return status;
    // The stamp may be from an instance that has read further than we have.
    const reader = this.freshness.reader('strong');
    await this.catchUp.now();
    if (!this.freshness.trusts(reader)) throw new Error('the instance could not catch up');
    return this.source.namesAllKeysAfter(status.stamp) ? status : undefined;
  }

  private async advance(from: Stamp): Promise<void> {
    for (const { keys, stamp } of this.source.loggedAfter(from)) {
      if (!(await this.bloom.advance(from, stamp, keys))) return;
      from = stamp;
    }
  }

  private isDue({ backend, last, count, capacity, ageMs }: FilterStatus): boolean {
    return (
      ageMs >= this.options.rebuildEveryMs ||
      count > capacity ||
      this.source.countPast(last, count) > capacity ||
      // Switch the backend only once. Otherwise instances with different settings would keep
      // rebuilding each other's filter.
      (backend !== this.options.backend && this.stats.builds === 0)
    );
  }

  /** Only the filter needs the highest key, so the query is skipped while Redis is unreachable. */
  private async readHighest(): Promise<void> {
    if (this.freshness.trustedEpoch && this.bloom.isReachable) await this.source.readHighest();
  }
}

function ignore(): void {}
