import { rateOverTime, tabulate, toneOf } from '../charts/chart.js';
import { between, type Drill } from '../drill.js';
import { figure } from '../format.js';
import { mostInAnySecond, summarise } from '../rig/index.js';
import { redisOutage as outage, requireFewErrors } from '../scenarios/index.js';

export const redisOutage: Drill = {
  name: 'redis-outage',
  title: 'Redis dies',
  async run(lab) {
    const perSecond = lab.size(600, 300);
    const budget = lab.size(100, 40);
    const { beforeMs, outageMs, afterMs } = lab.size(
      { beforeMs: 1500, outageMs: 3000, afterMs: 2000 },
      { beforeMs: 500, outageMs: 2000, afterMs: 500 },
    );
    const forMs = beforeMs + outageMs + afterMs;

    const trials = await lab.compare(
      { instances: 2, proxied: true, off: ['hotKeys'], env: { ORIGIN_MAX_QPS: String(budget) } },
      [
        { label: 'Redis alone', off: ['localCache', 'gate', 'serveStale'] },
        { label: 'Local cache and gate', off: [] },
      ],
      async (stack) => {
        const workload = await lab.settings.workload();
        const options = { workload, perSecond, beforeMs, outageMs, afterMs };
        const { startedAtMs, samples, loads } = await outage(stack, options);
        const { statuses, details, p99Ms } = summarise(samples);
        return {
          peak: mostInAnySecond(loads),
          errors: samples.length - (statuses[200] ?? 0),
          marked: details.stale ?? 0,
          p99Ms,
          points: rateOverTime(loads, { fromMs: startedAtMs, forMs, stepMs: 250 }),
        };
      },
    );

    requireFewErrors(trials[1]!.errors, (perSecond * forMs) / 1000);
    return {
      method:
        `Two instances get ${perSecond} reads a second of the workload, all of it cached ` +
        `beforehand. Every connection to Redis is then cut and refused for ${outageMs / 1000} s. ` +
        `MySQL’s budget, ORIGIN_MAX_QPS, is ${budget}. Hot-key refresh is off, so that only ` +
        'readers cause queries.',
      table: tabulate(trials, {
        peak: 'Most queries in a second',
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
            tone: toneOf(n, 2),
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
          ...between(trials[0], trials[1], 'peak'),
        },
      ],
    };
  },
};
