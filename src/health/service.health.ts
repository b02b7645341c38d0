import { Injectable } from '@nestjs/common';
import { HealthIndicatorService, type HealthIndicatorResult } from '@nestjs/terminus';
import { Cache, Heartbeat, InjectCache, Mysql, RedisConnection } from '../lib/index.js';
import { Readiness } from './readiness.js';

/** Reports what the heartbeat already knows: a probe waits for no store, and adds no load. */
@Injectable()
export class ServiceHealth {
  readonly stores = [
    (): HealthIndicatorResult => this.store('mysql', this.mysqlState()),
    (): HealthIndicatorResult => this.store('redis', this.redis.state),
  ];

  constructor(
    private readonly indicators: HealthIndicatorService,
    private readonly heartbeat: Heartbeat,
    private readonly mysql: Mysql,
    private readonly redis: RedisConnection,
    private readonly readiness: Readiness,
    @InjectCache('product') private readonly cache: Cache,
  ) {}

  traffic(): HealthIndicatorResult {
    const traffic = this.indicators.check('traffic');
    if (this.readiness.isDraining) return traffic.down('The instance is draining.');
    const { mysql, trusted } = this.heartbeat.state;
    const hasStore = mysql === 'up' || this.redis.state === 'up';
    return hasStore || this.cache.stats().local.entries > 0
      ? traffic.up({ cacheTrusted: trusted })
      : traffic.down('MySQL and Redis are both down, and nothing is cached.');
  }

  private mysqlState(): string {
    const { mysql } = this.heartbeat.state;
    return mysql === 'up' && this.mysql.isReadOnly ? 'read-only' : mysql;
  }

  /** Never `down`: every instance loses a store at once, and they must not all be taken out. */
  private store(name: string, state: string): HealthIndicatorResult {
    const indicator = this.indicators.check(name);
    return state === 'up' ? indicator.up() : indicator.degraded(state);
  }
}
