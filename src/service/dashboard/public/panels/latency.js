import { drawChart } from '../chart.js';
import { figure, fill } from '../dom.js';
import { duration } from '../format.js';

const QUANTILES = ['p50', 'p95', 'p99'];

export function showLatency({ latencyMs }, timeline) {
  fill(
    'quantiles',
    ...QUANTILES.map((name) => figure(name, duration(latencyMs[name]), `keyed ${name}`)),
  );
  drawChart('latency-chart', timeline, {
    label: 'Latency',
    format: duration,
    series: QUANTILES.map((name) => ({
      className: name,
      valueOf: (stats) => stats.latencyMs[name],
    })),
  });
}
