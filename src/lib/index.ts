export { BreakwaterModule } from './nest/modules/breakwater.module.js';
export type { BreakwaterOptions } from './nest/modules/breakwater.options.js';
export { BreakwaterException } from './support/breakwater.exception.js';
export { DEFENCES, type Defence } from './support/defences.js';
export type { HttpRequest, KeySource } from './support/http.js';

export {
  type Condition,
  type Dependency,
  watch,
  WatchedTable,
  type WatchOptions,
} from './changes/rows/watch.js';
export {
  installTriggers,
  type MigrationOptions,
  triggerMigration,
  triggerSql,
} from './changes/rows/trigger-migration.js';
export { replaceTriggers } from './database/triggers/installed-triggers.js';
export type { AsJson } from './cache/typed/as-json.js';
export { CacheService, type OneOff } from './cache/typed/cache.service.js';
export { type CacheSpec, defineCache, DefinedCache } from './cache/typed/define-cache.js';
export { keys, type KeyType } from './cache/typed/keys.js';
export type { Reading, ValueOptions } from './cache/typed/reading.js';
export type { Miss } from './cache/misses.js';
export { Cacheable, type CacheableOptions } from './nest/methods/cacheable.decorator.js';

export { RedisConnection, type RedisState } from './redis/redis-connection.js';
export { Script } from './redis/script.js';
export type { RedisAddress, RedisCredentials, RedisOptions } from './redis/redis.options.js';

export { AddChangeLog1798300000000 } from './database/add-change-log.migration.js';
export { CreateBreakwaterTables1766620800000 } from './database/create-breakwater-tables.migration.js';
export {
  CreateBreakwaterPostgresTables1798500000000,
  SetUpBreakwaterOnPostgres1798500000001,
} from './database/create-postgres-tables.migration.js';
export { createBreakwaterTables } from './database/own-tables.js';
export { checkSchema, type SchemaReport } from './changes/rows/check-schema.js';
export { POSTGRES_TABLES } from './database/postgres/tables.js';
export { isUnavailable } from './database/errors.js';
export { Database, Database as Mysql } from './database/database.js';
export type { QueryResult } from './database/adapter.js';
export type { DatabaseSource, HostPool } from './database/queryable.js';
export type { TransactionOptions } from './database/transaction-runner.js';

export type { Answer, Found, Source } from './cache/copies/answer.js';
export { Fleet, type FleetMember } from './cache/avalanche/fleet.js';
export { Gate, type GateStats } from './cache/avalanche/gate.js';
export {
  describeRankings,
  type HotKey,
  type HotKeyStats,
  MAX_HOT_KEYS,
} from './cache/breakdown/hot-keys/hot-keys.js';
export type { Ranking } from './cache/breakdown/hot-keys/ranking.js';
export type { Refresh } from './cache/breakdown/refresher.js';
export { CacheRegistry } from './cache/cache-registry.js';
export { cacheStatus } from './nest/cache/cache-status.js';
export {
  Avalanche,
  Breakdown,
  Cached,
  type CachedOptions,
  InjectCache,
  Penetration,
} from './nest/cache/cache.decorators.js';
export type { CacheDefinition, Strategy } from './cache/cache.definition.js';
export type { CacheStats } from './cache/cache-stats.js';
export { Cache } from './cache/cache.js';
export type { ReadOptions } from './cache/read-policy.js';
export { asksForStrongRead } from './nest/cache/strong-request.js';
export { etagOf } from './cache/copies/etag.js';
export {
  explainAlteredEtag,
  matchesIfMatch,
  matchesIfNoneMatch,
} from './nest/cache/etag-conditions.js';
export { respondWithJson } from './nest/cache/respond.js';
export type { FilterBackend, FilterOptions, KeyIndex } from './cache/penetration/filter.options.js';

export { Auditor, type AuditStats } from './cache/audit/auditor.js';
export { Binlog, type BinlogStats } from './changes/binlog/binlog.js';
export { BinlogModule } from './nest/modules/binlog.module.js';
export type { BinlogOptions, FollowedTable } from './changes/binlog/binlog.options.js';
export { enableFastPath } from './nest/fast-path/fast-path.js';

export { invalidateEverything } from './database/change-tables.js';
export { CONSISTENCIES, type Consistency } from './changes/reader.js';
export { Heartbeat, type HeartbeatState } from './changes/heartbeat.js';
export type { Transaction } from './changes/transaction.js';
export { Transactions } from './changes/transactions.js';

export { LockGuard } from './nest/lock/lock.guard.js';
export { LockModule } from './nest/modules/lock.module.js';
export type { LockOptions, LockPolicy, NamedLockPolicy } from './lock/lock.options.js';
export type { LockedOptions } from './nest/lock/locked-route.js';
export { LockSignal, Locked } from './nest/lock/locked.decorator.js';
export { Locks, type LockStats } from './lock/locks.js';

export type { ThrottleStats } from './throttle/limiter.js';
export { Throttle } from './nest/throttle/throttle.decorator.js';
export { ThrottleGuard } from './nest/throttle/throttle.guard.js';
export { ThrottleModule } from './nest/modules/throttle.module.js';
export {
  MAX_SLIDING_WINDOW_LIMIT,
  MAX_THROTTLE_LIMIT,
  THROTTLE_ALGORITHMS,
  type ThrottleAlgorithm,
  type ThrottleOptions,
  type ThrottlePolicy,
} from './throttle/throttle.options.js';
export { Throttles } from './throttle/throttles.js';

export {
  BreakwaterHealthIndicator,
  type HealthReport,
} from './nest/monitoring/breakwater.health.js';
export { forOlderTerminus } from './nest/monitoring/older-terminus.js';
export { BreakwaterMetrics, type MetricsRegistry } from './nest/monitoring/breakwater.metrics.js';

export { BreakwaterTestingModule } from './nest/testing/breakwater-testing.module.js';
export { type RecordedRow, TestTransactions } from './nest/testing/test-transactions.js';
