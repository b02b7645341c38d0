export { BreakwaterModule } from './breakwater.module.js';
export type { BreakwaterOptions } from './breakwater.options.js';
export { BreakwaterException } from './support/breakwater.exception.js';
export { DEFENCES, type Defence } from './support/defences.js';
export type { HttpRequest, KeySource } from './support/http.js';

export { RedisConnection, type RedisState } from './redis/redis-connection.js';
export type { RedisAddress, RedisCredentials, RedisOptions } from './redis/redis.options.js';

export { CreateBreakwaterTables1766620800000 } from './mysql/create-breakwater-tables.migration.js';
export { isUnavailable } from './mysql/mysql-errors.js';
export { Mysql } from './mysql/mysql.js';

export type { Answer, Found, Source } from './cache/answer.js';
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
export { cacheStatus } from './cache/cache-status.js';
export {
  Avalanche,
  Breakdown,
  Cached,
  type CachedOptions,
  InjectCache,
  Penetration,
} from './cache/cache.decorators.js';
export type { CacheDefinition, Strategy } from './cache/cache.definition.js';
export { Cache, type CacheStats } from './cache/cache.js';
export { etagOf, matchesIfMatch, matchesIfNoneMatch } from './cache/etag.js';
export type { FilterBackend, FilterOptions, KeyIndex } from './cache/penetration/filter.options.js';

export { Auditor, type AuditStats } from './invalidation/audit/auditor.js';
export { Binlog, type BinlogStats } from './invalidation/binlog/binlog.js';
export { BinlogModule } from './invalidation/binlog/binlog.module.js';
export type { BinlogOptions, FollowedTable } from './invalidation/binlog/binlog.options.js';
export { enableFastPath } from './fast-path/fast-path.js';

export { invalidateEverything } from './invalidation/epoch.js';
export { Heartbeat, type HeartbeatState } from './invalidation/heartbeat.js';
export type { Transaction } from './invalidation/transaction.js';
export { Transactions } from './invalidation/transactions.js';

export { LockGuard } from './lock/lock.guard.js';
export { LockModule } from './lock/lock.module.js';
export type { LockOptions, LockPolicy, NamedLockPolicy } from './lock/lock.options.js';
export type { LockedOptions } from './lock/locked-route.js';
export { LockSignal, Locked } from './lock/locked.decorator.js';
export { Locks, type LockStats } from './lock/locks.js';

export type { ThrottleStats } from './throttle/limiter.js';
export { Throttle } from './throttle/throttle.decorator.js';
export { ThrottleGuard } from './throttle/throttle.guard.js';
export { ThrottleModule } from './throttle/throttle.module.js';
export {
  MAX_SLIDING_WINDOW_LIMIT,
  MAX_THROTTLE_LIMIT,
  THROTTLE_ALGORITHMS,
  type ThrottleAlgorithm,
  type ThrottleOptions,
  type ThrottlePolicy,
} from './throttle/throttle.options.js';
export { Throttles } from './throttle/throttles.js';
