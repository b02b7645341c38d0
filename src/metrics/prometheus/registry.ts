import { Counter, Gauge, type Metric, Registry } from 'prom-client';
import { BUCKETS_MS } from '../latency.js';
import type { Readings } from '../instruments.js';
import type { RouteTimes } from '../request-times.js';
import { SERIES } from './series.js';

/** Nothing is counted twice: a scrape copies the plain counters into a registry made for it. */
export function registryOf(readings: Readings): Registry {
  const registry = new Registry();
  for (const { name, help, samples } of SERIES) {
    const values = samples(readings);
    if (!values[0]) continue;
    const Type = name.endsWith('_total') ? Counter : Gauge;
    const labelNames = Object.keys(values[0].labels);
    const metric = new Type({
      name: `breakwater_${name}`,
      help,
      labelNames,
      registers: [registry],
    });
    for (const { labels, value } of values) metric.inc(labels, value);
  }
  registry.registerMetric(durations(readings.routes));
  return registry;
}

/** prom-client's `Histogram` takes observations only one by one, but a registry asks only `get`. */
function durations(routes: RouteTimes[]): Metric {
  const name = 'breakwater_http_request_duration_seconds';
  const values = routes.flatMap(({ method, route, histogram, totalMs }) => {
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
  });
  const help = "From a request's arrival to the end of its answer.";
  return { name, get: () => ({ name, help, type: 'histogram', values }) } as unknown as Metric;
}
