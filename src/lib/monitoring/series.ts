// Every metric of the library, by subject. Each one reads a count that its subject already keeps.
import { describeRankings } from '../hot-keys/hot-keys.js';
import type { CacheRegistry } from '../caches/cache-registry.js';
import type { CacheStats } from '../caches/cache-stats.js';
import type { Cache } from '../caches/cache.js';
import type { Gate } from '../core/avalanche/gate.js';
import type { Heartbeat } from '../core/log/heartbeat.js';
import type { RedisConnection } from '../stores/redis/redis-connection.js';
import type { Auditor } from '../audit/auditor.js';
import type { Binlog } from '../binlog/binlog.js';
import type { Locks } from '../lock/locks.js';
import type { Throttles } from '../throttle/throttles.js';

type Value = number | boolean | undefined;

export interface Sample {
  labels: Record<string, string>;
  value: number;
}

/** A name that ends in `_total` is a counter, and any other a gauge. */
export interface Series {
  name: string;
  help: string;
  samples(this: void): Sample[];
}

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
      'Keys reloaded in the background.',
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

export function gateSeries(gate: Gate): Series[] {
  return [
    series(
      'gate_queries_total',
      'Queries that passed the gate, including the heartbeats that reads asked for.',
      () => one(gate.stats().queries),
    ),
    series('gate_failures_total', 'Queries that failed.', () => one(gate.stats().failed)),
    series('gate_refusals_total', 'Queries that got no turn in time.', () =>
      one(gate.stats().refused),
    ),
    series('gate_running_queries', 'Queries under way.', () => one(gate.stats().running)),
    series('gate_waiting_queries', 'Queries waiting for a turn.', () => one(gate.stats().waiting)),
    series('gate_budget_queries_per_second', "This instance's share of the query budget.", () =>
      one(gate.stats().maxQps / gate.stats().instances),
    ),
    series('fleet_instances', 'Instances that share the budget.', () =>
      one(gate.stats().instances),
    ),
  ];
}

/** An app without a cache has no heartbeat and no gate, so it reports Redis only. */
export function storeSeries(redis: RedisConnection, heartbeat?: Heartbeat, gate?: Gate): Series[] {
  return [
    series('store_up', 'Whether this instance can use the store.', () =>
      by('store', {
        mysql: heartbeat && heartbeat.state.mysql === 'up',
        redis: redis.isConfigured ? redis.state === 'up' : undefined,
      }),
    ),
    series('breaker_open', "Whether the store's circuit breaker is open or probing.", () =>
      by('store', {
        mysql: gate && gate.stats().breaker !== 'closed',
        redis: redis.isConfigured ? redis.state === 'breaker-open' : undefined,
      }),
    ),
  ];
}

export function heartbeatSeries(heartbeat: Heartbeat): Series[] {
  return [
    series(
      'trusted',
      'Whether a heartbeat read the change log within the staleness bound. It needs no Redis.',
      () => one(heartbeat.state.trusted),
    ),
    series(
      'heartbeats_total',
      'Reads of the outbox and the change log, both regular and asked for by reads.',
      () => by('outcome', heartbeat.state.beats),
    ),
    series(
      'epochs_minted_total',
      'Times that this instance found the database gone back in time, and started a new epoch.',
      () => one(heartbeat.state.epochsMinted),
    ),
    series(
      'log_position',
      'The newest position in the change log that this instance has read.',
      () => one(heartbeat.state.position),
    ),
    series('pending_writes', 'Writes that are in the outbox and wait for the change log.', () =>
      one(heartbeat.state.pendingWrites),
    ),
    series(
      'outbox_lag_seconds',
      'How long the oldest outbox row has been due for the change log.',
      () => seconds(heartbeat.state.outboxLagMs),
    ),
  ];
}

export function binlogSeries(binlog: Binlog): Series[] {
  return [
    series('binlog_followed', 'Whether the binlog is followed.', () =>
      one(binlog.stats().state !== 'none'),
    ),
    series('binlog_leader', 'Whether this instance is the one that follows it.', () =>
      one(binlog.stats().leader),
    ),
    series('binlog_lag_seconds', 'Time since the follower was last known to be current.', () =>
      seconds(binlog.stats().lagMs),
    ),
    series('binlog_keys_total', 'Keys invalidated for the binlog.', () =>
      one(binlog.stats().events),
    ),
    series('binlog_gaps_total', 'Times that the binlog could not name the keys.', () =>
      one(binlog.stats().gaps),
    ),
  ];
}

export function auditSeries(auditor: Auditor): Series[] {
  return [
    series('audit_checks_total', 'Cached keys compared with the database.', () =>
      one(auditor.stats().checked),
    ),
    series('audit_violations_total', 'Keys still stale a whole bound later.', () =>
      one(auditor.stats().violations),
    ),
    series('audit_repairs_total', 'Stale keys invalidated.', () => one(auditor.stats().repaired)),
  ];
}

export function lockSeries(locks: Locks): Series[] {
  return [
    series('locks_held', 'Locks held now.', () =>
      each('lock', locks.stats(), ({ held }) => one(held)),
    ),
    series('lock_attempts_total', 'Attempts to take a lock.', () =>
      each('lock', locks.stats(), ({ acquired, busy, unavailable, unlocked }) =>
        by('outcome', { acquired, busy, unavailable, unlocked }),
      ),
    ),
    series('locks_lost_total', 'Locks that ended before their work did.', () =>
      each('lock', locks.stats(), ({ lost }) => one(lost)),
    ),
  ];
}

export function throttleSeries(throttles: Throttles): Series[] {
  return [
    series('throttle_requests_total', 'Requests that a throttle admitted or refused.', () =>
      each('policy', throttles.stats(), ({ admitted, refused }) =>
        by('outcome', { admitted, refused }),
      ),
    ),
    series('throttle_without_redis_total', 'Requests that this instance decided alone.', () =>
      each('policy', throttles.stats(), ({ withoutRedis }) => one(withoutRedis)),
    ),
    series('throttle_clients', 'Clients that this instance remembers.', () =>
      each('policy', throttles.stats(), ({ clients }) => one(clients)),
    ),
  ];
}

function series(name: string, help: string, samples: Series['samples']): Series {
  return { name, help, samples };
}

/** No sample for a part that is switched off. */
function one(value: Value): Sample[] {
  return value === undefined ? [] : [{ labels: {}, value: Number(value) }];
}

function seconds(ms: number | undefined): Sample[] {
  return one(ms === undefined ? ms : ms / 1000);
}

/** One sample for each entry, with its key as the label. */
function by(label: string, values: Record<string, Value> = {}): Sample[] {
  return each(label, values, one);
}

/** The samples of each named part, with its name as a further label. */
function each<Part>(
  label: string,
  parts: Record<string, Part>,
  samples: (part: Part) => Sample[],
): Sample[] {
  return Object.entries(parts).flatMap(([name, part]) =>
    samples(part).map(({ labels, value }) => ({ labels: { [label]: name, ...labels }, value })),
  );
}
