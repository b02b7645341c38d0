import type { BeforeApplicationShutdown, OnApplicationBootstrap } from '@nestjs/common';
import type { Freshness } from '../changes/freshness.js';
import type { Consistency } from '../changes/reader.js';
import type { Switches } from '../support/defences.js';
import type { LocalCache } from './avalanche/local-cache.js';
import type { Handler } from './avalanche/origin.js';
import type { HotKeys } from './breakdown/hot-keys/hot-keys.js';
import type { SingleFlight } from './breakdown/single-flight.js';
import type { CacheSettings } from './cache.definition.js';
import type { Answer, Found, Source } from './copies/answer.js';
import type { EntryStore } from './copies/entry-store.js';
import type { FilterStats } from './penetration/filter-keeper.js';
import type { KeyFilter } from './penetration/key-filter.js';
import type { ReadPath } from './read-path.js';
import {
  checkedConsistency,
  EVERY_DEFENCE,
  type ReadOptions,
  type ReadPolicy,
  resolvePolicy,
} from './read-policy.js';

export interface LoadCounts {
  keysLoaded: number;
  /** The keys that the same reads would have loaded with Redis gone. */
  loadsWithoutRedis: number;
  flightsJoined: number;
  leaseWaits: number;
  fillsRefused: number;
  refreshed: number;
}

export interface CacheStats extends LoadCounts {
  /** Reads by the layer that answered them. */
  reads: Record<Source | 'failed', number>;
  /** How many of those reads were strong. */
  strongReads: number;
  local: ReturnType<LocalCache['stats']>;
  filter: FilterStats | undefined;
}

/** One named cache. Routes reach it through `@Cached`, and other code through `@InjectCache`. */
export class Cache<T = unknown> implements OnApplicationBootstrap, BeforeApplicationShutdown {
  readonly name: string;
  readonly parseKey: (raw: string) => string;
  /** A view of the local copies that leaves no trace on them. */
  readonly local: Pick<LocalCache, 'inspect' | 'keys'>;
  private readonly everyDefence: ReadPolicy;
  private strongReads = 0;
  private readonly reads = {
    local: 0,
    redis: 0,
    absent: 0,
    bloom: 0,
    origin: 0,
    stale: 0,
    failed: 0,
  };

  constructor(
    readonly settings: CacheSettings<T>,
    private readonly localCache: LocalCache,
    private readonly flights: SingleFlight,
    readonly entries: EntryStore,
    readonly filter: KeyFilter | undefined,
    private readonly path: ReadPath,
    readonly hotKeys: HotKeys,
    private readonly loadCounts: () => LoadCounts,
    private readonly freshness: Freshness,
    private readonly switches: Switches,
  ) {
    this.name = settings.name;
    this.parseKey = settings.parseKey;
    this.local = localCache;
    this.everyDefence = resolvePolicy(EVERY_DEFENCE, switches);
  }

  /** Reads a key with every defence on. Rejects with a 503 if it has neither data nor a copy. */
  async get(rawKey: string, options?: ReadOptions): Promise<Answer> {
    const key = this.parseKey(rawKey);
    const consistency = checkedConsistency(options?.consistency);
    const policy = consistency ? { ...this.everyDefence, consistency } : this.everyDefence;
    return this.peek(key, policy) ?? this.read(key, policy);
  }

  /** The lookups share one round trip, and the misses one query. */
  getMany(rawKeys: string[], options?: ReadOptions): Promise<Answer[]> {
    return Promise.all(rawKeys.map((key) => this.get(key, options)));
  }

  /** The value of an answer, as JSON gives it back: a `Date` has become a string. */
  decode(found: Found): T {
    return JSON.parse(found.body) as T;
  }

  /** Whether a read starts with the local cache. A strong read has to wait for a heartbeat first. */
  answersAtOnce(policy: ReadPolicy): boolean {
    return policy.localCache && this.consistencyOf(policy) === 'bounded';
  }

  /** The first step of a read of a parsed key: the local cache, with no promise to wait for. */
  peek(key: string, policy: ReadPolicy, now?: number): Answer | undefined {
    if (!this.answersAtOnce(policy)) return undefined;
    const answer = this.localCache.fresh(key, this.freshness.reader('bounded', now));
    if (answer) this.count(key, answer);
    return answer;
  }

  /** The rest of a read of a parsed key. */
  async read(key: string, policy: ReadPolicy, handler?: Handler): Promise<Answer> {
    const consistency = this.consistencyOf(policy);
    if (consistency === 'strong') this.strongReads++;
    try {
      const reader = this.freshness.reader(consistency);
      const answer = await this.path.read({ key, policy, reader, handler });
      this.count(key, answer);
      return answer;
    } catch (error) {
      this.reads.failed++;
      throw error;
    }
  }

  /** This process's copy of a parsed key, however old. It asks no store, and is no read. */
  lastKnown(key: string): T | undefined {
    const content = this.localCache.lastKnown(key, this.freshness.reader().at)?.content;
    return content?.kind === 'found' ? this.decode(content) : undefined;
  }

  /** Drops what this process holds of the keys. To invalidate them, use `Transactions`. */
  forget(keys: string[]): void {
    for (const key of keys) {
      this.localCache.delete(key);
      this.flights.detach(key);
    }
  }

  stats(): CacheStats {
    return {
      reads: { ...this.reads },
      strongReads: this.strongReads,
      local: this.localCache.stats(),
      filter: this.filter?.stats(),
      ...this.loadCounts(),
    };
  }

  async onApplicationBootstrap(): Promise<void> {
    const { switches } = this;
    if (!switches.isOn('cache')) return;
    if (switches.isOn('bloomFilter')) await this.filter?.start();
    if (switches.isOn('hotKeys')) this.hotKeys.start();
  }

  async beforeApplicationShutdown(): Promise<void> {
    await Promise.all([this.filter?.stop(), this.hotKeys.stop()]);
  }

  private consistencyOf(policy: ReadPolicy): Consistency {
    return policy.consistency ?? this.settings.consistency;
  }

  private count(key: string, answer: Answer): void {
    this.reads[answer.source]++;
    if (answer.kind === 'found') this.hotKeys.sample.add(key);
  }
}
