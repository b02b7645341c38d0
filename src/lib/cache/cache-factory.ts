import { Injectable } from '@nestjs/common';
import { CatchUp } from '../changes/catch-up.js';
import { ChangeFeed } from '../changes/change-feed.js';
import { Freshness } from '../changes/freshness.js';
import { History } from '../changes/history.js';
import { RedisConnection } from '../redis/redis-connection.js';
import { Clock } from '../support/clock.js';
import { Switches } from '../support/defences.js';
import { Fallback } from './avalanche/fallback.js';
import { Gate } from './avalanche/gate.js';
import { LocalCache } from './avalanche/local-cache.js';
import { Origin } from './avalanche/origin.js';
import { HotKeys } from './breakdown/hot-keys/hot-keys.js';
import { SharedRankings } from './breakdown/hot-keys/shared-rankings.js';
import { Warmer } from './breakdown/hot-keys/warmer.js';
import { Leases } from './breakdown/leases.js';
import { Refresher } from './breakdown/refresher.js';
import { SingleFlight } from './breakdown/single-flight.js';
import type { CacheSettings } from './cache.definition.js';
import { Cache, type LoadCounts } from './cache.js';
import { EntryReader } from './copies/entry-reader.js';
import { EntryStore } from './copies/entry-store.js';
import { Filler } from './filler.js';
import { BloomFilter } from './penetration/bloom-filter.js';
import { FilterKeeper } from './penetration/filter-keeper.js';
import { KeyFilter } from './penetration/key-filter.js';
import { KeySource } from './penetration/key-source.js';
import { ReadPath } from './read-path.js';

/** Puts the parts of a cache together. It is the only place that knows them all. */
@Injectable()
export class CacheFactory {
  constructor(
    private readonly redis: RedisConnection,
    private readonly gate: Gate,
    private readonly history: History,
    private readonly freshness: Freshness,
    private readonly catchUp: CatchUp,
    private readonly feed: ChangeFeed,
    private readonly clock: Clock,
    private readonly switches: Switches,
  ) {}

  create<T>(settings: CacheSettings<T>): Cache<T> {
    const { redis, gate, freshness, catchUp, clock, switches } = this;
    const { name } = settings;
    const local = new LocalCache(settings, freshness);
    const flights = new SingleFlight(settings.tagsOf, freshness);
    const leases = new Leases(redis, name, clock, switches);
    const queriedAt = (fill: string): number => leases.queriedAt(fill);
    const entries = new EntryStore(
      settings,
      new EntryReader(redis, name),
      queriedAt,
      catchUp,
      clock,
    );
    const filter = this.createFilter(settings);
    const origin = new Origin(settings, gate, switches);
    const filler = new Filler(settings, origin, leases, freshness, catchUp);
    const refresher = new Refresher(settings.strategy, entries, leases, filler, freshness);
    const path = new ReadPath(
      local,
      flights,
      entries,
      refresher,
      filter,
      leases,
      filler,
      new Fallback(local, freshness, switches),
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
      hotKeys,
      loadCounts,
      freshness,
      switches,
    );
  }

  private createFilter({ name, keys, filter: options }: CacheSettings): KeyFilter | undefined {
    if (!keys) return undefined;
    const { history, freshness, catchUp } = this;
    const bloom = new BloomFilter(this.redis, name);
    const source = new KeySource(name, keys, this.gate, history, this.feed);
    const keeper = new FilterKeeper(options, bloom, source, freshness, catchUp);
    return new KeyFilter(bloom, source, keeper, catchUp);
  }
}
