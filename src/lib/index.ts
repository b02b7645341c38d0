export { BreakwaterModule } from './nest/modules/breakwater.module.js';
export type { BreakwaterOptions } from './nest/modules/breakwater.options.js';
export { BreakwaterException } from './support/breakwater.exception.js';
export { DEFENCES } from './support/defences.js';
export type { HttpRequest } from './support/http.js';

export { type Dependency, watch, WatchedTable } from './rows/watch.js';
export { installTriggers, triggerMigration, triggerSql } from './setup/trigger-migration.js';
export { replaceTriggers } from './rows/triggers/installed-triggers.js';
export type { AsJson } from './caches/values/codec.js';
export { CacheService } from './caches/cache.service.js';
export { defineCache, DefinedCache } from './caches/define-cache.js';
export { keys, type KeyType } from './caches/keys.js';
export type { Reading } from './caches/reading.js';
export type { Explanation } from './caches/explanation.js';
export type { Miss } from './caches/misses.js';
export { Cacheable } from './nest/cacheable.js';

export { RedisConnection } from './stores/redis/redis-connection.js';
export { Script } from './stores/redis/script.js';

export { AddChangeLog1798300000000 } from './setup/mysql.migrations.js';
export { CreateBreakwaterTables1766620800000 } from './setup/mysql.migrations.js';
export {
  CreateBreakwaterPostgresTables1798500000000,
  SetUpBreakwaterOnPostgres1798500000001,
} from './setup/postgres.migrations.js';
export { createBreakwaterTables } from './setup/own-tables.js';
export { checkSchema, type SchemaReport } from './setup/check-schema.js';
export { POSTGRES_TABLES } from './setup/postgres.migrations.js';
export { isUnavailable } from './stores/database/errors.js';
export { Database } from './stores/database/database.js';
export type { QueryResult } from './stores/database/adapter.js';

export type { Answer, Found } from './core/copies/copy.js';
export { Fleet } from './core/avalanche/fleet.js';
export { Gate, type GateStats } from './core/avalanche/gate.js';
export { describeRankings, MAX_HOT_KEYS } from './hot-keys/hot-keys.js';
export { CacheRegistry } from './caches/cache-registry.js';
export { cacheStatus } from './nest/routes/headers.js';
export {
  Avalanche,
  Breakdown,
  Cached,
  InjectCache,
  Penetration,
} from './nest/routes/cache.decorators.js';
export type { CacheDefinition } from './caches/named-cache.js';
export type { CacheStats } from './caches/cache-stats.js';
export { Cache } from './caches/cache.js';
export type { ReadOptions } from './core/read-request.js';
export { asksForStrongRead } from './nest/routes/headers.js';
export { etagOf } from './core/copies/copy.js';
export { explainAlteredEtag, matchesIfMatch, matchesIfNoneMatch } from './nest/routes/headers.js';
export { respondWithJson } from './nest/routes/respond.js';

export { Auditor, type AuditStats } from './audit/auditor.js';
export { Binlog, type BinlogStats } from './binlog/binlog.js';
export { BinlogModule } from './binlog/binlog.module.js';
export type { BinlogOptions } from './binlog/binlog.options.js';
export { enableFastPath } from './fast-path/fast-path.js';

export { invalidateEverything } from './stores/database/change-tables.js';
export { CONSISTENCIES } from './core/log/reader.js';
export { Heartbeat, type HeartbeatState } from './core/log/heartbeat.js';
export type { Transaction } from './transactions/transaction.js';
export { Transactions } from './transactions/transactions.js';

export { LockGuard } from './lock/lock.guard.js';
export { LockModule } from './lock/lock.module.js';
export type { LockOptions } from './lock/lock.options.js';
export { LockSignal, Locked } from './lock/locked.decorator.js';
export { Locks, type LockStats } from './lock/locks.js';

export { Throttles, type ThrottleStats } from './throttle/throttles.js';
export { Throttle } from './throttle/throttle.decorator.js';
export { ThrottleGuard } from './throttle/throttle.guard.js';
export { ThrottleModule } from './throttle/throttle.module.js';
export {
  MAX_SLIDING_WINDOW_LIMIT,
  MAX_THROTTLE_LIMIT,
  THROTTLE_ALGORITHMS,
  type ThrottleOptions,
} from './throttle/throttle.options.js';

export {
  BreakwaterHealthIndicator,
  forOlderTerminus,
  type HealthReport,
} from './monitoring/breakwater.health.js';
export { BreakwaterMetrics } from './monitoring/breakwater.metrics.js';

export { BreakwaterTestingModule } from './testing/breakwater-testing.module.js';
export { type RecordedRow, TestTransactions } from './testing/test-transactions.js';
