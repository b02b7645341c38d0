import { drawChart } from '../chart.js';
import { element, figure, fill } from '../dom.js';
import { count, percent, UNKNOWN } from '../format.js';
import { cutOff } from '../stores.js';

export function showDatabase({ database, instances }, timeline) {
  fill(
    'database-totals',
    figure('queries/s', count(database.qps)),
    database.headroom === null
      ? figure('headroom', UNKNOWN, 'unknown')
      : figure('headroom', percent(database.headroom)),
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
  showForecast(database, cutOff({ instances }).Redis === 'all');
}

function showForecast({ qps, headroom, withoutRedis }, redisIsAway) {
  fill('without-redis-title', redisIsAway ? 'While Redis is away' : 'If Redis vanished now');
  if (headroom === null) {
    return fill('without-redis', 'There is no forecast while MySQL cannot be read.');
  }
  const { keysPerSecond, maxQps, minKeysPerQuery } = withoutRedis;
  const batches = minKeysPerQuery > 1 ? ` of ${count(minKeysPerQuery)} or more keys` : '';
  // After a flush, a read loads its key again to refill Redis. Without Redis, its local copy would do.
  const isBelow = Math.round(maxQps) < Math.round(qps);
  const whyBelow = redisIsAway
    ? ' The other queries are for audits and strong reads.'
    : ' That is less than now, since it leaves out refills of Redis, audits and strong reads.';
  fill(
    'without-redis',
    'About ',
    element('strong', '', `${count(keysPerSecond)} keys/s`),
    ` have no usable local copy and ${redisIsAway ? 'reach' : 'would reach'} MySQL, in at most `,
    element('strong', '', `${count(maxQps)} queries/s`),
    `${batches}.`,
    isBelow ? whyBelow : '',
  );
}
