import { Inject, Injectable, Optional } from '@nestjs/common';
import { CacheRegistry } from '../caches/cache-registry.js';
import { Heartbeat } from '../core/log/heartbeat.js';
import { Database } from '../stores/database/database.js';
import { RedisConnection } from '../stores/redis/redis-connection.js';

/** The shape of Terminus's `HealthIndicatorResult`. An app without Terminus can still compile. */
export type HealthReport = Record<
  string,
  { status: 'up' | 'degraded' | 'down'; message?: string; cacheTrusted?: boolean }
>;

/**
 * Reports what the library already knows, so a probe never waits for Redis or the database, and
 * adds no load.
 */
@Injectable()
export class BreakwaterHealthIndicator {
  constructor(
    @Optional() @Inject(RedisConnection) private readonly redis?: RedisConnection,
    @Optional() @Inject(Heartbeat) private readonly heartbeat?: Heartbeat,
    @Optional() @Inject(Database) private readonly database?: Database,
    @Optional() @Inject(CacheRegistry) private readonly caches?: CacheRegistry,
  ) {}

  /**
   * Reports each store (the database, Redis) that the app uses. A store is never reported as
   * `down`: all instances lose a store at the same time, and a load balancer must not remove them
   * all.
   */
  stores(prefix = ''): HealthReport {
    const report: HealthReport = {};
    const states = {
      [this.database?.dialect ?? 'mysql']: this.databaseState(),
      redis: this.redis?.isConfigured ? this.redis.state : undefined,
    };
    for (const [store, state] of Object.entries(states)) {
      if (state === undefined) continue;
      report[prefix + store] =
        state === 'up' ? { status: 'up' } : { status: 'degraded', message: state };
    }
    return report;
  }

  /** For a readiness probe. It is `down` only if the caches have nothing at all to answer with. */
  traffic(prefix = ''): HealthReport {
    const key = `${prefix}traffic`;
    if (!this.heartbeat) return { [key]: { status: 'up' } };
    const { trusted } = this.heartbeat.state;
    if (
      this.heartbeat.state.mysql === 'up' ||
      this.redis?.state === 'up' ||
      this.hasLocalCopies()
    ) {
      return { [key]: { status: 'up', cacheTrusted: trusted } };
    }
    const down = this.redis?.isConfigured ? 'and Redis are both down' : 'is down';
    const message = `${this.database?.server.title} ${down}, and nothing is cached.`;
    return { [key]: { status: 'down', message } };
  }

  private databaseState(): string | undefined {
    const state = this.heartbeat?.state.mysql;
    return state === 'up' && this.database?.isReadOnly ? 'read-only' : state;
  }

  private hasLocalCopies(): boolean {
    return (this.caches?.all() ?? []).some((cache) => cache.stats().local.entries > 0);
  }
}

type UpReport = Record<string, Omit<HealthReport[string], 'status'> & { status: 'up' }>;

/**
 * Converts a report for Terminus 10 and 11. They have no `degraded` status, so a degraded store is
 * reported as `up`, and its `message` says what is wrong. For `down` this throws, because Terminus
 * 10 treats every returned report as healthy.
 */
export function forOlderTerminus(report: HealthReport): UpReport {
  const entries = Object.entries(report);
  if (entries.some(([, { status }]) => status === 'down')) {
    // Terminus knows its `HealthCheckError` by these two properties.
    const error = new Error('A health check of Breakwater failed.');
    throw Object.assign(error, { isHealthCheckError: true, causes: report });
  }
  return Object.fromEntries(entries.map(([name, entry]) => [name, { ...entry, status: 'up' }]));
}
