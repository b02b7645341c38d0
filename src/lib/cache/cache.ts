import type { BeforeApplicationShutdown, OnApplicationBootstrap } from '@nestjs/common';
import type { Answer, Found, Source } from './copies/answer.js';
import type { LocalCache } from './avalanche/local-cache.js';
import type { Handler } from './avalanche/origin.js';
import { HotKeys } from './breakdown/hot-keys/hot-keys.js';
import { Warmer } from './breakdown/hot-keys/warmer.js';
import { Refresher } from './breakdown/refresher.js';
import type { CacheServices } from './cache-services.js';
import type { CacheSettings } from './cache.definition.js';
import { createLayers, type Layers } from './layers.js';
import type { FilterStats, KeyFilter } from './penetration/key-filter.js';
import { ReadPath } from './read-path.js';
import { EVERY_DEFENCE, type ReadPolicy, resolvePolicy } from './read-policy.js';

export interface CacheStats {
  /** Reads by the layer that answered them. */
  reads: Record<Source | 'failed', number>;
  local: ReturnType<LocalCache['stats']>;
  filter: FilterStats | undefined;
  keysLoaded: number;
  /** The keys that the same reads would have loaded with Redis gone. */
  loadsWithoutRedis: number;
  flightsJoined: number;
  leaseWaits: number;
  fillsRefused: number;
  refreshed: number;
}

/** One named cache. Routes reach it through `@Cached`, and other code through `@InjectCache`. */
export class Cache<T = unknown> implements OnApplicationBootstrap, BeforeApplicationShutdown {
  readonly name: string;
  readonly parseKey: (raw: string) => string;
  readonly filter: KeyFilter | undefined;
  readonly hotKeys: HotKeys;
  /** A view of the local copies that leaves no trace on them. */
  readonly local: Pick<LocalCache, 'inspect' | 'keys'>;
  private readonly layers: Layers;
  private readonly refresher: Refresher;
  private readonly path: ReadPath;
  private readonly everyDefence: ReadPolicy;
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
    private readonly services: CacheServices,
  ) {
    this.name = settings.name;
    this.parseKey = settings.parseKey;
    this.layers = createLayers(settings, services);
    this.filter = this.layers.filter;
    this.local = this.layers.local;
    this.refresher = new Refresher(settings, this.layers, services);
    this.path = new ReadPath(settings, this.layers, this.refresher, services);
    const warmer = new Warmer(settings, this.layers.entries, this.refresher, this.path, services);
    this.hotKeys = new HotKeys(settings, warmer, services);
    this.everyDefence = resolvePolicy(EVERY_DEFENCE, services.switches);
  }

  /** Reads a key with every defence on. Rejects with a 503 if it has neither data nor a copy. */
  async get(rawKey: string): Promise<Answer> {
    const key = this.parseKey(rawKey);
    const policy = this.everyDefence;
    return this.peek(key, policy, this.services.clock.now()) ?? this.read(key, policy);
  }

  /** The lookups share one round trip, and the misses one query. */
  getMany(rawKeys: string[]): Promise<Answer[]> {
    return Promise.all(rawKeys.map((key) => this.get(key)));
  }

  /** The value of an answer, as JSON gives it back: a `Date` has become a string. */
  decode(found: Found): T {
    return JSON.parse(found.body) as T;
  }

  /** The first step of a read of a parsed key: the local cache, with no promise to wait for. */
  peek(key: string, policy: ReadPolicy, now: number): Answer | undefined {
    const answer = policy.localCache ? this.layers.local.fresh(key, now) : undefined;
    if (answer) this.count(key, answer);
    return answer;
  }

  /** The rest of a read of a parsed key. */
  async read(key: string, policy: ReadPolicy, handler?: Handler): Promise<Answer> {
    try {
      const answer = await this.path.read(key, policy, handler);
      this.count(key, answer);
      return answer;
    } catch (error) {
      this.reads.failed++;
      throw error;
    }
  }

  /** This process's copy of a parsed key, however old. It asks no store, and is no read. */
  lastKnown(key: string): T | undefined {
    const content = this.layers.local.lastKnown(key, this.services.clock.now())?.content;
    return content?.kind === 'found' ? this.decode(content) : undefined;
  }

  /** Drops what this process holds of the keys. To invalidate them, use `Transactions`. */
  forget(keys: string[]): void {
    for (const key of keys) {
      this.layers.local.delete(key);
      this.layers.flights.detach(key);
    }
  }

  stats(): CacheStats {
    const { local, flights, origin } = this.layers;
    return {
      reads: { ...this.reads },
      local: local.stats(),
      filter: this.filter?.stats(),
      keysLoaded: origin.keysLoaded,
      loadsWithoutRedis: flights.started + local.loadsSparedByTrust,
      flightsJoined: flights.joined,
      refreshed: this.refresher.loaded,
      ...this.path.counts,
    };
  }

  async onApplicationBootstrap(): Promise<void> {
    const { switches } = this.services;
    if (!switches.isOn('cache')) return;
    if (switches.isOn('bloomFilter')) await this.filter?.start();
    if (switches.isOn('hotKeys')) this.hotKeys.start();
  }

  async beforeApplicationShutdown(): Promise<void> {
    await Promise.all([this.filter?.stop(), this.hotKeys.stop()]);
  }

  private count(key: string, answer: Answer): void {
    this.reads[answer.source]++;
    if (answer.kind === 'found') this.hotKeys.sample.add(key);
  }
}
