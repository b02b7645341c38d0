// What an operator sees of the library. This file gives its metrics to Prometheus. Beside it:
//
//     series.ts             the list of the metrics, and where each value comes from
//     breakwater.health.ts  the reports for a health or readiness probe
//     server-timing.ts      the `Server-Timing` header
//
// Spans and the log of slow reads are in `support/tracing/`, because the core itself writes them.
import { Inject, Injectable, type OnApplicationShutdown, Optional } from '@nestjs/common';
import { Auditor } from '../audit/auditor.js';
import { Gate } from '../core/avalanche/gate.js';
import { CacheRegistry } from '../caches/cache-registry.js';
import { Binlog } from '../binlog/binlog.js';
import { Heartbeat } from '../core/log/heartbeat.js';
import { Locks } from '../lock/locks.js';
import { RedisConnection } from '../stores/redis/redis-connection.js';
import { Throttles } from '../throttle/throttles.js';
import {
  auditSeries,
  binlogSeries,
  cacheSeries,
  gateSeries,
  heartbeatSeries,
  lockSeries,
  type Sample,
  type Series,
  storeSeries,
  throttleSeries,
} from './series.js';

/** What we need of prom-client's `Registry`. An app without that package can still compile. */
export interface MetricsRegistry {
  registerMetric(metric: object): void;
  removeSingleMetric(name: string): void;
}

/**
 * The library's series, for the modules that the app has. No label takes its value from a request.
 */
@Injectable()
export class BreakwaterMetrics implements OnApplicationShutdown {
  private readonly series: Series[];
  private readonly removals: (() => void)[] = [];

  constructor(
    @Optional() @Inject(RedisConnection) redis?: RedisConnection,
    @Optional() @Inject(CacheRegistry) caches?: CacheRegistry,
    @Optional() @Inject(Gate) gate?: Gate,
    @Optional() @Inject(Heartbeat) heartbeat?: Heartbeat,
    @Optional() @Inject(Binlog) binlog?: Binlog,
    @Optional() @Inject(Auditor) auditor?: Auditor,
    @Optional() @Inject(Locks) locks?: Locks,
    @Optional() @Inject(Throttles) throttles?: Throttles,
  ) {
    this.series = [
      // Every app has the registry, but only an app with a gate can have caches in it.
      gate && caches && cacheSeries(caches),
      gate && gateSeries(gate),
      redis && storeSeries(redis, heartbeat, gate),
      heartbeat && heartbeatSeries(heartbeat),
      binlog && binlogSeries(binlog),
      auditor && auditSeries(auditor),
      locks && lockSeries(locks),
      throttles && throttleSeries(throttles),
    ].flatMap((group) => group ?? []);
  }

  /**
   * Adds the series to a prom-client registry, until the app closes. A scrape queries neither Redis
   * nor the database.
   */
  addTo(registry: MetricsRegistry): void {
    for (const series of this.series) {
      const metric = new ScrapedMetric(series);
      const { name } = metric;
      registry.registerMetric(metric);
      this.removals.push(() => registry.removeSingleMetric(name));
    }
  }

  /** prom-client's default registry outlives the app, and would refuse the next app's series. */
  onApplicationShutdown(): void {
    for (const remove of this.removals.splice(0)) remove();
  }
}

/**
 * A series in the shape that prom-client's registry expects of a metric. The library already keeps
 * the counts, so it has no use for prom-client's own classes, and does not import that package.
 */
class ScrapedMetric {
  /**
   * Not readonly, because a registry in OpenMetrics format removes `_total` from a counter's name.
   */
  name: string;
  readonly help: string;
  readonly type: 'counter' | 'gauge';
  readonly aggregator = 'sum';

  constructor(private readonly series: Series) {
    this.name = `breakwater_${series.name}`;
    this.help = series.help;
    this.type = series.name.endsWith('_total') ? 'counter' : 'gauge';
  }

  get(): Pick<this, 'name' | 'help' | 'type' | 'aggregator'> & { values: Sample[] } {
    const { name, help, type, aggregator } = this;
    return { name, help, type, aggregator, values: this.series.samples() };
  }

  /** `resetMetrics()` calls this. The counts belong to the library, so they stay. */
  reset(): void {}
}
