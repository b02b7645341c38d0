import { Counter, type Metric } from 'prom-client';
import type { Refusals } from '../../http/limits/refusals.js';
import { BUCKETS_MS } from '../latency.js';
import type { RequestTimes, RouteTimes } from '../request-times.js';

/** The service's own series. Nothing is counted twice: each scrape copies the plain counters. */
export function httpMetrics({ routes }: RequestTimes, refusals: Refusals): Metric[] {
  return [refused(refusals), answered(routes), durations(routes)];
}

function refused(refusals: Refusals): Metric {
  return new Counter({
    name: 'breakwater_http_refusals_total',
    help: 'Requests refused and connections closed at a limit.',
    labelNames: ['reason'],
    registers: [],
    collect(): void {
      this.reset();
      for (const [reason, count] of Object.entries(refusals.counts)) this.inc({ reason }, count);
    },
  });
}

function answered(routes: RouteTimes[]): Metric {
  return new Counter({
    name: 'breakwater_http_requests_total',
    help: 'Requests answered.',
    labelNames: ['method', 'route', 'status'],
    registers: [],
    collect(): void {
      this.reset();
      for (const { method, route, statuses } of routes) {
        for (const [status, count] of statuses) this.inc({ method, route, status }, count);
      }
    },
  });
}

/** prom-client's `Histogram` takes observations only one by one, but a registry asks only `get`. */
function durations(routes: RouteTimes[]): Metric {
  const name = 'breakwater_http_request_duration_seconds';
  const valuesOf = ({ method, route, histogram, totalMs }: RouteTimes): object[] => {
    const labels = { method, route };
    let count = 0;
    const buckets = BUCKETS_MS.map((ms, bucket) => ({
      metricName: `${name}_bucket`,
      labels: { ...labels, le: ms === Infinity ? '+Inf' : ms / 1000 },
      value: (count += histogram[bucket]!),
    }));
    if (count === 0) return [];
    return [
      ...buckets,
      { metricName: `${name}_sum`, labels, value: totalMs / 1000 },
      { metricName: `${name}_count`, labels, value: count },
    ];
  };
  const help = "From a request's arrival to the end of its answer.";
  const get = (): object => ({ name, help, type: 'histogram', values: routes.flatMap(valuesOf) });
  return { name, get } as unknown as Metric;
}
