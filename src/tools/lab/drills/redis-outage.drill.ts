import { seriesOf, tabulate } from '../charts/chart.js';
import { perSecond } from '../charts/curve.js';
import { checkOf, type Drill } from '../drill.js';
import { summarise } from '../../rig/index.js';
import { redisOutage as outage, requireFewErrors } from '../../scenarios/index.js';

const WRITES_PER_SECOND = 2;

export const redisOutage: Drill = {
  name: 'redis-outage',
  title: 'Redis dies',
  problem:
    'When Redis is gone, every read is a miss, and MySQL gets all the traffic that the cache ' +
    'used to take.',
  guide: 'avalanche',
  async run(lab) {
    const readsPerSecond = lab.size(600, 300);
    const budget = lab.size(100, 40);
    // The chart counts over the last second, so it needs more than a second to show the recovery.
    const times = lab.size(
      { beforeMs: 1500, outageMs: 4000, afterMs: 3000 },
      { beforeMs: 500, outageMs: 2000, afterMs: 2500 },
    );
    const { beforeMs, outageMs, afterMs } = times;
    const forMs = beforeMs + outageMs + afterMs;

    const trials = await lab.compare(
      { instances: 2, proxied: true, off: ['hotKeys'], env: { ORIGIN_MAX_QPS: String(budget) } },
      [
        { label: 'Redis alone', off: ['localCache', 'gate', 'serveStale'] },
        { label: 'Gate', off: ['localCache'] },
        { label: 'Gate and local cache', off: [] },
      ],
      async (stack) => {
        const workload = await lab.settings.workload();
        const options = { workload, perSecond: readsPerSecond, writesPerSecond: WRITES_PER_SECOND };
        const { startedAtMs, samples, loads } = await outage(stack, { ...options, ...times });
        const { statuses, details, p99Ms } = summarise(samples);
        const queries = perSecond(loads, { fromMs: startedAtMs, forMs, stepMs: 100 });
        return {
          queries,
          total: loads.length,
          atEnd: queries.at(-1)![1],
          errors: samples.length - (statuses[200] ?? 0),
          marked: details.stale ?? 0,
          p99Ms,
        };
      },
    );

    const [alone, gate, local] = trials;
    for (const { errors } of [gate!, local!])
      requireFewErrors(errors, (readsPerSecond * forMs) / 1000);
    const busiest = checkOf(alone, gate, 'queries', {
      figure: 'Queries at MySQL in one second',
      limit: budget * 1.5,
      defence: 'gate',
      failure: (n) =>
        `With Redis alone, MySQL got ${n} queries in one second, for a budget of ${budget}.`,
    });
    return {
      method:
        `Two instances get ${readsPerSecond} reads a second of the workload, all of it cached ` +
        `beforehand, and ${WRITES_PER_SECOND} writes a second. Every connection to Redis is then ` +
        `cut and refused for ${outageMs / 1000} s. MySQL’s budget, ORIGIN_MAX_QPS, is ${budget}. ` +
        'The gate keeps MySQL within it. Local copies are checked against the log in MySQL, so ' +
        'they stay fresh without Redis, and only what changed is loaded. Hot-key refresh is off, ' +
        'so that only readers cause queries.',
      table: tabulate(trials, {
        queries: 'Most queries in a second',
        total: 'In all',
        atEnd: 'In the last second',
        errors: 'Errors',
        marked: 'Marked stale',
        p99Ms: 'p99, ms',
      }),
      charts: [
        {
          kind: 'lines',
          name: 'redis-outage',
          title: 'Queries at MySQL, per second',
          subtitle: `${readsPerSecond} reads a second on two instances, and a budget of ${budget} queries. Each point counts the second before it.`,
          xLabel: 'seconds',
          series: seriesOf(trials, 'queries'),
          limit: busiest.limit,
          span: { label: 'Redis is gone', from: beforeMs / 1000, to: (beforeMs + outageMs) / 1000 },
        },
      ],
      checks: [
        busiest,
        checkOf(gate, local, 'total', {
          figure: 'Queries at MySQL in all',
          limit: (budget * outageMs) / 1000 / 2,
          defence: 'localCache',
          failure: (n) => `With the gate alone, MySQL still got ${n} queries in ${forMs / 1000} s.`,
        }),
      ],
      alsoExplain: ['serveStale'],
    };
  },
};
