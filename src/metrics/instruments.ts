import { Injectable } from '@nestjs/common';
import { Refusals } from '../http/limits/refusals.js';
import {
  Auditor,
  type AuditStats,
  Binlog,
  type BinlogStats,
  CacheRegistry,
  type CacheStats,
  Gate,
  type GateStats,
  Heartbeat,
  type HeartbeatState,
  type HotKeyStats,
  Locks,
  type LockStats,
  RedisConnection,
  type RedisState,
  Throttles,
  type ThrottleStats,
} from '../lib/index.js';
import { RequestTimes, type RouteTimes } from './request-times.js';

export interface Readings {
  caches: Record<string, CacheStats>;
  hotKeys: Record<string, HotKeyStats>;
  gate: GateStats;
  heartbeat: HeartbeatState;
  redis: RedisState;
  binlog: BinlogStats;
  audit: AuditStats;
  locks: Record<string, LockStats>;
  throttles: Record<string, ThrottleStats>;
  routes: RouteTimes[];
  refusals: Refusals['counts'];
}

/** Reads the plain counters that every part keeps. It asks no store, so it works in any outage. */
@Injectable()
export class Instruments {
  constructor(
    private readonly caches: CacheRegistry,
    private readonly gate: Gate,
    private readonly heartbeat: Heartbeat,
    private readonly redis: RedisConnection,
    private readonly binlog: Binlog,
    private readonly auditor: Auditor,
    private readonly locks: Locks,
    private readonly throttles: Throttles,
    private readonly times: RequestTimes,
    private readonly refusals: Refusals,
  ) {}

  read(): Readings {
    const caches = this.caches.all();
    return {
      caches: Object.fromEntries(caches.map((cache) => [cache.name, cache.stats()])),
      hotKeys: Object.fromEntries(caches.map((cache) => [cache.name, cache.hotKeys.stats()])),
      gate: this.gate.stats(),
      heartbeat: this.heartbeat.state,
      redis: this.redis.state,
      binlog: this.binlog.stats(),
      audit: this.auditor.stats(),
      locks: this.locks.stats(),
      throttles: this.throttles.stats(),
      routes: this.times.routes,
      refusals: this.refusals.counts,
    };
  }
}
