import { Inject, Injectable, type OnApplicationShutdown } from '@nestjs/common';
import { CatchUp } from '../core/log/catch-up.js';
import { ChangeFeed } from '../core/penetration/change-feed.js';
import { Freshness } from '../core/log/freshness.js';
import { History } from '../core/log/history.js';
import { WatchedTables } from '../rows/watched-tables.js';
import { RedisConnection } from '../stores/redis/redis-connection.js';
import { Clock } from '../support/clock.js';
import { Switches } from '../support/defences.js';
import { BREAKWATER_OPTIONS } from '../support/options-token.js';
import { Fallback } from '../core/avalanche/stale-fallback.js';
import { Gate } from '../core/avalanche/gate.js';
import { LocalCache } from '../core/avalanche/local-cache.js';
import { Memory, type MemoryOptions } from '../core/copies/memory.js';
import { HotKeys } from '../hot-keys/hot-keys.js';
import { SharedRankings } from '../hot-keys/shared-rankings.js';
import { Warmer } from '../hot-keys/warmer.js';
import { Leases } from '../core/breakdown/lease.js';
import { Refresher } from '../core/breakdown/refresher.js';
import { SingleFlight } from '../core/breakdown/single-flight.js';
import { Build } from './build.js';
import type { CacheSettings, RouteSource } from './cache.definition.js';
import type { LoadCounts } from './cache-stats.js';
import { Cache } from './cache.js';
import { Callers } from './callers.js';
import { EntryReader } from '../core/copies/entry-reader.js';
import { EntryStore } from '../core/copies/entries.js';
import { byEntryId } from '../core/copies/entry-id.js';
import { Filler } from '../core/filler.js';
import { LoadScopes } from './load-scope.js';
import { Origin } from './origin.js';
import { Packer } from './packer.js';
import { Misses } from './misses.js';
import { BloomFilter } from '../core/penetration/filter-store.js';
import { FilterKeeper } from '../core/penetration/filter-keeper.js';
import { KeyFilter } from '../core/penetration/bloom-filter.js';
import { KeySource } from '../core/penetration/existing-keys.js';
import { ReadPath } from '../core/read.js';
import { SlowReads } from '../support/tracing/slow-reads.js';

/** Puts the parts of a cache together. It is the only place that knows them all. */
@Injectable()
export class CacheFactory implements OnApplicationShutdown {
  private readonly memory: Memory;

  constructor(
    @Inject(BREAKWATER_OPTIONS) options: MemoryOptions,
    private readonly redis: RedisConnection,
    private readonly gate: Gate,
    private readonly history: History,
    private readonly freshness: Freshness,
    private readonly catchUp: CatchUp,
    private readonly feed: ChangeFeed,
    private readonly tables: WatchedTables,
    private readonly scopes: LoadScopes,
    private readonly callers: Callers,
    private readonly build: Build,
    private readonly slowReads: SlowReads,
    private readonly clock: Clock,
    private readonly switches: Switches,
  ) {
    this.memory = new Memory(options.localTotalBytes);
  }

  create<T>(settings: CacheSettings<T>): Cache<T> {
    return this.assemble(settings, this.createFilter(settings));
  }

  /**
   * Gives a route entries of its own, because their values or their form differ from the cache's.
   * They have the cache's tags, so whatever outdates the cache's entries outdates them too.
   */
  createForRoute(
    cache: Cache,
    route: RouteSource,
    filledBy: 'loader' | 'handler',
    codec = cache.settings.codec,
  ): Cache {
    // No refresh can run without a request, so readers wait for an entry that has expired.
    const byHandler = filledBy === 'handler' && ({ loads: 'nothing', strategy: 'mutex' } as const);
    const own = this.assemble({ ...cache.settings, route, codec, ...byHandler }, cache.filter);
    cache.routes.push(own);
    return own;
  }

  onApplicationShutdown(): void {
    this.memory.release();
  }

  private assemble<T>(given: CacheSettings<T>, filter: KeyFilter | undefined): Cache<T> {
    const timeoutMs = given.timeoutMs === Infinity ? this.gate.timeoutMs : given.timeoutMs;
    const settings = byEntryId({ ...given, timeoutMs });
    const { redis, gate, freshness, catchUp, scopes, clock, switches, memory } = this;
    const { name } = settings;
    const local = new LocalCache(settings, freshness, memory);
    const misses = new Misses(settings.tagsOf, local, freshness, memory);
    const flights = new SingleFlight(settings, freshness, memory);
    const entriesName = this.build.entriesName(settings);
    const leases = new Leases(redis, settings, entriesName, clock, switches, memory);
    const queriedAt = (fill: string): number => leases.queriedAt(fill);
    const entries = new EntryStore(
      settings,
      new EntryReader(redis, entriesName),
      queriedAt,
      catchUp,
      clock,
    );
    const packer = new Packer(settings, this.tables, switches);
    const origin = new Origin(settings, gate, scopes, packer, switches);
    const filler = new Filler(settings, origin, leases, freshness, catchUp);
    const refresher = new Refresher(settings, entries, leases, filler, freshness);
    const path = new ReadPath(
      settings.timeoutMs,
      local,
      flights,
      entries,
      refresher,
      filter,
      leases,
      filler,
      new Fallback(local, freshness, switches),
      misses,
      freshness,
      catchUp,
      clock,
    );
    const warmer = new Warmer(settings, entries, refresher, path, freshness, switches);
    const hotKeys = new HotKeys(settings, warmer, new SharedRankings(redis, name), clock);
    const loadCounts = (): LoadCounts => ({
      ...path.counts,
      keysLoaded: origin.keysLoaded,
      flightsJoined: flights.joined,
      fillsRefused: leases.fillsRefused,
      refreshed: refresher.loaded,
    });
    return new Cache(
      settings,
      local,
      flights,
      entries,
      filter,
      path,
      origin,
      misses,
      hotKeys,
      loadCounts,
      freshness,
      scopes,
      this.callers,
      this.slowReads,
      switches,
    );
  }

  private createFilter(settings: CacheSettings): KeyFilter | undefined {
    const { name, keys, filter: options, dependsOn, tagsOf } = settings;
    if (!keys) return undefined;
    const { history, freshness, catchUp } = this;
    const bloom = new BloomFilter(this.redis, this.build.filterName(settings));
    const source = new KeySource(
      name,
      keys,
      dependsOn === undefined,
      this.gate,
      this.scopes,
      history,
      this.feed,
    );
    const keeper = new FilterKeeper(options, bloom, source, freshness, catchUp);
    const tagsOfAbsent = (key: string): string[] => [
      ...tagsOf(key),
      ...this.tables.tagsOf(dependsOn?.(key, undefined) ?? []),
    ];
    return new KeyFilter(tagsOfAbsent, bloom, source, keeper, catchUp);
  }
}
