import { drawChart } from '../chart.js';
import { element, figure, fill } from '../dom.js';
import { count, percent } from '../format.js';

export function showDatabase({ database, instances }, timeline) {
  fill(
    'database-totals',
    figure('queries/s', count(database.qps)),
    figure('headroom', percent(database.headroom)),
  );
  const valueOf = (stats) => stats.database.qps;
  drawChart('database-chart', timeline, {
    label: 'Queries per second',
    format: count,
    limit: { value: database.maxQps, label: 'Budget' },
    series: [
      { className: 'origin faint', valueOf, floorOf: () => 0 },
      { className: 'origin', valueOf },
    ],
  });

  const { keysPerSecond, maxQps, minKeysPerQuery } = database.withoutRedis;
  const isAway = instances.every(({ redis }) => redis !== 'up');
  const batches = minKeysPerQuery > 1 ? ` of ${count(minKeysPerQuery)} or more ids` : '';
  fill('without-redis-title', isAway ? 'While Redis is away' : 'If Redis vanished now');
  fill(
    'without-redis',
    'About ',
    element('strong', '', `${count(keysPerSecond)} ids/s`),
    ` have no usable local copy and ${isAway ? 'reach' : 'would reach'} MySQL, in at most `,
    element('strong', '', `${count(maxQps)} queries/s`),
    `${batches}.`,
  );
}
