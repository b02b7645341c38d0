import { Injectable } from '@nestjs/common';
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
  RedisConnection,
  type RedisState,
  Throttles,
  type ThrottleStats,
} from '../../lib/index.js';
import { RequestTimes, type RouteTimes } from './request-times.js';

export interface Readings {
  caches: Record<string, CacheStats>;
  gate: GateStats;
  heartbeat: HeartbeatState;
  redis: RedisState;
  binlog: BinlogStats;
  audit: AuditStats;
  throttles: Record<string, ThrottleStats>;
  routes: RouteTimes[];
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
    private readonly throttles: Throttles,
    private readonly times: RequestTimes,
  ) {}

  read(): Readings {
    const caches = this.caches.all();
    return {
      caches: Object.fromEntries(caches.map((cache) => [cache.name, cache.stats()])),
      gate: this.gate.stats(),
      heartbeat: this.heartbeat.state,
      redis: this.redis.state,
      binlog: this.binlog.stats(),
      audit: this.auditor.stats(),
      throttles: this.throttles.stats(),
      routes: this.times.routes,
    };
  }
}
