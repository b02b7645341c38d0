import type { CacheStats } from '../../lib/index.js';
import { by, each, one, type Sample, type Series, series } from './samples.js';

const perCache =
  (samples: (stats: CacheStats) => Sample[]): Series['samples'] =>
  ({ caches }) =>
    each('cache', caches, samples);

const seconds = (ms: number | undefined): Sample[] => one(ms === undefined ? ms : ms / 1000);

const CACHE = [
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
    'Keys loaded from MySQL.',
    perCache(({ keysLoaded }) => one(keysLoaded)),
  ),
  series(
    'cache_loads_without_redis_total',
    'Keys that no local copy could answer. With Redis gone, each is loaded from MySQL.',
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
  series(
    'hot_keys_share_ratio',
    'Share of the reads that go to the most read keys.',
    ({ hotKeys }) => each('cache', hotKeys, ({ concentration }) => by('keys', concentration)),
  ),
];

const GATE = [
  series(
    'gate_queries_total',
    'Queries that passed the gate, including the heartbeats that reads asked for.',
    ({ gate }) => one(gate.queries),
  ),
  series('gate_failures_total', 'Queries that failed.', ({ gate }) => one(gate.failed)),
  series('gate_refusals_total', 'Queries that got no turn in time.', ({ gate }) =>
    one(gate.refused),
  ),
  series('gate_running_queries', 'Queries under way.', ({ gate }) => one(gate.running)),
  series('gate_waiting_queries', 'Queries waiting for a turn.', ({ gate }) => one(gate.waiting)),
  series('gate_budget_queries_per_second', "This instance's share of ORIGIN_MAX_QPS.", ({ gate }) =>
    one(gate.maxQps / gate.instances),
  ),
  series('fleet_instances', 'Instances that share the budget.', ({ gate }) => one(gate.instances)),
  series('store_up', 'Whether this instance can use the store.', ({ heartbeat, redis }) =>
    by('store', { mysql: Number(heartbeat.mysql === 'up'), redis: Number(redis === 'up') }),
  ),
  series(
    'breaker_open',
    "Whether the store's circuit breaker is open or probing.",
    ({ gate, redis }) =>
      by('store', {
        mysql: Number(gate.breaker !== 'closed'),
        redis: Number(redis === 'breaker-open'),
      }),
  ),
];

const FRESHNESS = [
  series(
    'trusted',
    'Whether a heartbeat read the change log within the staleness bound. It needs no Redis.',
    ({ heartbeat }) => one(heartbeat.trusted),
  ),
  series(
    'heartbeats_total',
    'Reads of the outbox and the change log, both regular and asked for by reads.',
    ({ heartbeat }) => by('outcome', heartbeat.beats),
  ),
  series(
    'epochs_minted_total',
    'Times that this instance found the database gone back in time, and started a new epoch.',
    ({ heartbeat }) => one(heartbeat.epochsMinted),
  ),
  series(
    'log_position',
    'The newest position in the change log that this instance has read.',
    ({ heartbeat }) => one(heartbeat.position),
  ),
  series(
    'pending_writes',
    'Writes that are in the outbox and wait for the change log.',
    ({ heartbeat }) => one(heartbeat.pendingWrites),
  ),
  series(
    'outbox_lag_seconds',
    'How long the oldest outbox row has been due for the change log.',
    ({ heartbeat }) => seconds(heartbeat.outboxLagMs),
  ),
  series('binlog_followed', 'Whether the binlog is followed.', ({ binlog }) =>
    one(binlog.state !== 'none'),
  ),
  series('binlog_leader', 'Whether this instance is the one that follows it.', ({ binlog }) =>
    one(binlog.leader),
  ),
  series(
    'binlog_lag_seconds',
    'Time since the follower was last known to be current.',
    ({ binlog }) => seconds(binlog.lagMs),
  ),
  series('binlog_keys_total', 'Keys invalidated for the binlog.', ({ binlog }) =>
    one(binlog.events),
  ),
  series('binlog_gaps_total', 'Times that the binlog could not name the keys.', ({ binlog }) =>
    one(binlog.gaps),
  ),
  series('audit_checks_total', 'Cached keys compared with MySQL.', ({ audit }) =>
    one(audit.checked),
  ),
  series('audit_violations_total', 'Keys still stale a whole bound later.', ({ audit }) =>
    one(audit.violations),
  ),
  series('audit_repairs_total', 'Stale keys invalidated.', ({ audit }) => one(audit.repaired)),
];

const REQUESTS = [
  series('locks_held', 'Locks held now.', ({ locks }) =>
    each('lock', locks, ({ held }) => one(held)),
  ),
  series('lock_attempts_total', 'Attempts to take a lock.', ({ locks }) =>
    each('lock', locks, ({ acquired, busy, unavailable, unlocked }) =>
      by('outcome', { acquired, busy, unavailable, unlocked }),
    ),
  ),
  series('locks_lost_total', 'Locks that ended before their work did.', ({ locks }) =>
    each('lock', locks, ({ lost }) => one(lost)),
  ),
  series('throttle_requests_total', 'Requests that met a throttle.', ({ throttles }) =>
    each('policy', throttles, ({ admitted, refused }) => by('outcome', { admitted, refused })),
  ),
  series(
    'throttle_without_redis_total',
    'Requests that this instance decided alone.',
    ({ throttles }) => each('policy', throttles, ({ withoutRedis }) => one(withoutRedis)),
  ),
  series('throttle_clients', 'Clients that this instance remembers.', ({ throttles }) =>
    each('policy', throttles, ({ clients }) => one(clients)),
  ),
  series(
    'http_refusals_total',
    'Requests refused and connections closed at a limit.',
    ({ refusals }) => by('reason', refusals),
  ),
  series('http_requests_total', 'Requests answered.', ({ routes }) =>
    routes.flatMap(({ method, route, statuses }) =>
      [...statuses].map(([status, value]) => ({
        labels: { method, route, status: String(status) },
        value,
      })),
    ),
  ),
];

/** Every label takes its values from the code, never from a request. */
export const SERIES: Series[] = [...CACHE, ...GATE, ...FRESHNESS, ...REQUESTS];
