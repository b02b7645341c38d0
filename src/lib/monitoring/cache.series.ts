import { describeRankings } from '../hot-keys/hot-keys.js';
import type { CacheRegistry } from '../caches/cache-registry.js';
import type { CacheStats } from '../caches/cache-stats.js';
import type { Cache } from '../caches/cache.js';
import { by, each, one, type Sample, type Series, series } from './samples.js';

export function cacheSeries(registry: CacheRegistry): Series[] {
  // Listed at each scrape, because `getOrLoad` adds caches while the app runs.
  const caches = (): Record<string, Cache> =>
    Object.fromEntries(registry.all().map((cache) => [cache.name, cache]));
  const perCache = (samples: (stats: CacheStats) => Sample[]) => (): Sample[] =>
    each('cache', caches(), (cache) => samples(cache.stats()));

  return [
    series(
      'cache_reads_total',
      'Keys read, by the layer that answered.',
      perCache(({ reads }) => by('layer', reads)),
    ),
    series(
      'cache_strong_reads_total',
      'Those of the reads that were strong, and so waited for a heartbeat.',
      perCache(({ strongReads }) => one(strongReads)),
    ),
    series(
      'cache_loads_total',
      'Keys loaded from the database.',
      perCache(({ keysLoaded }) => one(keysLoaded)),
    ),
    series(
      'cache_loads_without_redis_total',
      'Keys that no local copy could answer. With Redis gone, each is loaded from the database.',
      perCache(({ loadsWithoutRedis }) => one(loadsWithoutRedis)),
    ),
    series(
      'cache_flights_joined_total',
      "Reads that shared another read's flight.",
      perCache(({ flightsJoined }) => one(flightsJoined)),
    ),
    series(
      'cache_lease_waits_total',
      'Reads that found the lease taken.',
      perCache(({ leaseWaits }) => one(leaseWaits)),
    ),
    series(
      'cache_fills_refused_total',
      'Loads not stored, because their lease was gone.',
      perCache(({ fillsRefused }) => one(fillsRefused)),
    ),
    series(
      'cache_refreshes_total',
      'Keys reloaded behind the readers.',
      perCache(({ refreshed }) => one(refreshed)),
    ),
    series(
      'cache_local_entries',
      'Copies in the local cache.',
      perCache(({ local }) => one(local.entries)),
    ),
    series(
      'cache_local_bytes',
      'Size of the local cache.',
      perCache(({ local }) => one(local.bytes)),
    ),
    series(
      'filter_ready',
      'Whether this instance can use a Bloom filter. That takes both Redis and trust.',
      perCache(({ filter }) => one(filter && filter.status !== undefined)),
    ),
    series(
      'filter_keys',
      'Keys in the Bloom filter.',
      perCache(({ filter }) => one(filter?.status?.count)),
    ),
    series(
      'filter_capacity_keys',
      'Keys that the Bloom filter is sized for.',
      perCache(({ filter }) => one(filter?.status?.capacity)),
    ),
    series(
      'filter_builds_total',
      'Bloom filters that this instance built.',
      perCache(({ filter }) => one(filter?.builds)),
    ),
    series('hot_keys_share_ratio', 'Share of the recent reads that go to the most read keys.', () =>
      each('cache', caches(), ({ hotKeys }) =>
        by('keys', describeRankings([hotKeys.recent.ranking()]).concentration),
      ),
    ),
  ];
}
