import { rateOverTime, tabulate, toneOf } from '../charts/chart.js';
import { between, type Drill } from '../drill.js';
import { figure } from '../format.js';
import { mostInAnySecond, summarise } from '../rig/index.js';
import { redisOutage as outage, requireFewErrors } from '../scenarios/index.js';

const WRITES_PER_SECOND = 2;

export const redisOutage: Drill = {
  name: 'redis-outage',
  title: 'Redis dies',
  async run(lab) {
    const perSecond = lab.size(600, 300);
    const budget = lab.size(100, 40);
    const times = lab.size(
      { beforeMs: 1500, outageMs: 4000, afterMs: 2000 },
      { beforeMs: 500, outageMs: 2000, afterMs: 500 },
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
        const options = { workload, perSecond, writesPerSecond: WRITES_PER_SECOND };
        const { startedAtMs, samples, loads } = await outage(stack, { ...options, ...times });
        const { statuses, details, p99Ms } = summarise(samples);
        return {
          queries: loads.length,
          peak: mostInAnySecond(loads),
          errors: samples.length - (statuses[200] ?? 0),
          marked: details.stale ?? 0,
          p99Ms,
          points: rateOverTime(loads, { fromMs: startedAtMs, forMs, stepMs: 250 }),
        };
      },
    );

    const [alone, gate, local] = trials;
    for (const { errors } of [gate!, local!]) requireFewErrors(errors, (perSecond * forMs) / 1000);
    return {
      method:
        `Two instances get ${perSecond} reads a second of the workload, all of it cached ` +
        `beforehand, and ${WRITES_PER_SECOND} writes a second. Every connection to Redis is then ` +
        `cut and refused for ${outageMs / 1000} s. MySQL’s budget, ORIGIN_MAX_QPS, is ${budget}. ` +
        'The gate keeps MySQL within it. Local copies are checked against the log in MySQL, so ' +
        'they stay fresh without Redis, and only what changed is loaded. Hot-key refresh is off, ' +
        'so that only readers cause queries.',
      table: tabulate(trials, {
        queries: 'Queries',
        peak: 'Most in a second',
        errors: 'Errors',
        marked: 'Marked stale',
        p99Ms: 'p99, ms',
      }),
      charts: [
        {
          kind: 'lines',
          name: 'redis-outage',
          title: 'Queries at MySQL, per second',
          subtitle: `${perSecond} reads a second on two instances`,
          xLabel: 'seconds',
          series: trials.map(({ label, errors, points }, n) => ({
            label: `${label} (errors: ${figure(errors)})`,
            tone: toneOf(n, trials.length),
            points,
          })),
          level: { label: 'budget', value: budget },
          span: { label: 'Redis is gone', from: beforeMs / 1000, to: (beforeMs + outageMs) / 1000 },
        },
      ],
      checks: [
        {
          figure: 'Queries at MySQL in one second',
          limit: budget * 1.5,
          ...between(alone, gate, 'peak'),
        },
        {
          figure: 'Queries at MySQL in all',
          limit: (budget * outageMs) / 1000 / 2,
          ...between(gate, local, 'queries'),
        },
      ],
    };
  },
};
