import { setTimeout as sleep } from 'node:timers/promises';
import { Logger } from '@nestjs/common';
import { Loop } from '../../support/loop.js';
import { StateLog } from '../../support/state-log.js';
import type { CacheServices } from '../cache-services.js';
import { BloomFilter, type FilterStatus } from './bloom-filter.js';
import { type BuildOutcome, buildFilter } from './filter-build.js';
import type { FilterOptions, KeyIndex } from './filter.options.js';

const CHECK_PAUSE_MS = 250;
const HIGHEST_PAUSE_MS = 500;
const RETRY_PAUSE_MS = 1000;
const KEYS_PER_PAGE = 5000;

export interface FilterStats {
  /** As of the last check. Missing while there is no complete filter. */
  status: FilterStatus | undefined;
  builds: number;
}

/** Keeps a cache's Bloom filter built, and decides when its "no" may be believed. */
export class KeyFilter {
  private readonly bloom: BloomFilter;
  private readonly options: Required<FilterOptions>;
  private readonly log = new StateLog('BloomFilter');
  private readonly loops: Loop[];
  private status: FilterStatus | undefined;
  private builds = 0;
  /** The highest key in MySQL, or 0 where it is unknown or a change feed makes it needless. */
  private highest = 0n;

  constructor(
    private readonly cache: string,
    private readonly index: KeyIndex,
    { backend = 'bitmap', falsePositiveRate = 0.001, rebuildEveryMs = 3_600_000 }: FilterOptions,
    private readonly services: CacheServices,
  ) {
    this.options = { backend, falsePositiveRate, rebuildEveryMs };
    this.bloom = new BloomFilter(services.redis, cache);
    // The gate and the heartbeat already report a store that fails.
    const ignore = (): void => undefined;
    this.loops = [
      new Loop(CHECK_PAUSE_MS, (stopping) => this.rebuildIfDue(stopping), ignore),
      new Loop(HIGHEST_PAUSE_MS, () => this.readHighest(), ignore),
    ];
  }

  async rulesOut(key: string, epoch: string): Promise<boolean> {
    const verdict = await this.bloom.ask(key, epoch);
    if (verdict.kind === 'maybe') return false;
    const feed = this.services.feed.stateOf(this.cache);
    if (feed !== 'none') return feed === 'current';
    // Nobody adds the rows that plain SQL inserts, but their keys lie past the last one built in.
    const mayBeNew =
      this.highest > 0n && BigInt(key) > BigInt(verdict.last) && BigInt(key) <= this.highest;
    return !mayBeNew;
  }

  async rebuild(stopping?: AbortSignal): Promise<BuildOutcome> {
    const term = this.services.trust.current();
    if (!term) throw new Error('Redis is not trusted just now');
    const pages = (): AsyncIterable<string[]> => this.pages(stopping);
    const outcome = await buildFilter(this.bloom, { ...this.options, epoch: term.epoch, pages });
    if (outcome.kind === 'built') {
      this.builds++;
      new Logger('BloomFilter').log(`Built the ${this.cache} filter from ${outcome.keys} keys`);
    }
    return outcome;
  }

  stats(): FilterStats {
    return { status: this.status, builds: this.builds };
  }

  async start(): Promise<void> {
    if (this.options.backend === 'redis-bloom') await this.bloom.requireBloomCommands();
    for (const loop of this.loops) void loop.start();
  }

  async stop(): Promise<void> {
    await Promise.all(this.loops.map((loop) => loop.stop()));
  }

  private async rebuildIfDue(stopping: AbortSignal): Promise<void> {
    const term = this.services.trust.current();
    this.status = term && (await this.bloom.status(term.epoch));
    if (!term || (this.status && !this.isDue(this.status))) return;
    try {
      await this.rebuild(stopping);
      this.log.working(`The ${this.cache} filter can be built again`);
    } catch (error) {
      stopping.throwIfAborted();
      this.log.broken(`Could not build the ${this.cache} filter`, error);
      await sleep(RETRY_PAUSE_MS, undefined, { signal: stopping });
    }
  }

  private isDue({ backend, last, count, capacity, ageMs }: FilterStatus): boolean {
    return (
      ageMs >= this.options.rebuildEveryMs ||
      count > capacity ||
      (this.highest > 0n && this.highest - BigInt(last) > capacity) ||
      // Only once, or instances that disagree would rebuild it in turns.
      (backend !== this.options.backend && this.builds === 0)
    );
  }

  private async readHighest(): Promise<void> {
    const { trust, feed, gate } = this.services;
    if (!this.index.highest || feed.stateOf(this.cache) !== 'none') {
      this.highest = 0n;
      return;
    }
    if (!trust.current()) return;
    this.highest = BigInt((await gate.pass('background', () => this.index.highest!())) ?? 0);
  }

  private async *pages(stopping?: AbortSignal): AsyncIterable<string[]> {
    let after: string | undefined;
    for (;;) {
      stopping?.throwIfAborted();
      const next = (): Promise<string[]> => this.index.page(after, KEYS_PER_PAGE);
      const page = await this.services.gate.pass('background', next);
      if (page.length === 0) return;
      yield page;
      after = page.at(-1);
    }
  }
}
