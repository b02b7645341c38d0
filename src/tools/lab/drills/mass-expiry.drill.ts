import { setTimeout as sleep } from 'node:timers/promises';
import { seriesOf, tabulate } from '../charts/chart.js';
import { perSecond } from '../charts/curve.js';
import { checkOf, type Drill } from '../drill.js';
import { figure } from '../format.js';
import { LASTING_TRUST } from '../lab.js';
import {
  closedLoop,
  openLoop,
  productsLoaded,
  type Reply,
  type Stack,
  waitFor,
} from '../../rig/index.js';
import { requireAnswers } from '../../scenarios/index.js';
import { fastForward } from './fast-forward.js';

const PAGE = 100;
const POPULAR = 1000;
const JITTER_MS = 120_000;
const GRACE_MS = 600_000;
const LEAD_MS = 1000;

export const massExpiry: Drill = {
  name: 'mass-expiry',
  title: 'Products loaded together expire together',
  problem:
    'Copies that were stored at the same time with the same TTL all expire at the same time, ' +
    'and MySQL has to load them all again at once.',
  guide: 'avalanche',
  async run(lab) {
    const products = lab.size(100_000, 5000);
    const watchMs = lab.size(4000, 3000);

    const large = products > lab.settings.products ? await lab.annex(products) : lab;
    const trials = await large.compare(
      {
        instances: 1,
        off: ['hotKeys', 'localCache', 'bloomFilter'],
        env: {
          ...LASTING_TRUST,
          CACHE_TTL_JITTER_MS: String(JITTER_MS),
          CACHE_GRACE_MS: String(GRACE_MS),
        },
      },
      [
        { label: 'One TTL for all', off: ['jitter'] },
        { label: 'TTL with jitter', off: [] },
      ],
      async (stack) => {
        const send = (page: number): Promise<Reply> => readPage(stack, page);
        const pages = POPULAR / PAGE;
        // A load that timed out would leave products uncached, and their misses look like expiry.
        for (let page = 0; page < pages; page++) {
          await waitFor(async () => (await send(page)).detail === 'redis');
        }
        requireAnswers(await closedLoop({ concurrency: 4, count: products / PAGE, send }));
        const expiries = await fastForward(stack.redis.url, { leadMs: LEAD_MS, graceMs: GRACE_MS });
        const fromMs = expiries[0]!.atMs - LEAD_MS;
        await sleep(Math.max(0, fromMs - Date.now()));

        const log = await stack.countQueries();
        requireAnswers(
          await openLoop({ perSecond: pages, durationMs: watchMs, send: (n) => send(n % pages) }),
        );
        const loads = productsLoaded(await log.loads());
        return {
          cached: expiries.length,
          expiring: perSecond(expiries, { fromMs, forMs: JITTER_MS + 20_000, stepMs: 1000 }),
          loading: perSecond(loads, { fromMs, forMs: watchMs, stepMs: 100 }),
        };
      },
    );

    const check = checkOf(trials[0], trials[1], 'loading', {
      figure: 'Products loaded from MySQL in one second',
      limit: POPULAR / 10,
      defence: 'jitter',
      failure: (n) =>
        `With one TTL for all, ${n} of ${figure(POPULAR)} popular products were loaded in one second.`,
    });
    return {
      method:
        `${figure(products)} products are loaded as fast as one instance can. The lab then takes ` +
        'the same time off every TTL in Redis, to spare the five minutes’ wait, and readers ask ' +
        `for the first ${figure(POPULAR)} once a second, for ${watchMs / 1000} s. Hot-key ` +
        'refresh and the local cache are off, since they would hide the expiry, and the Bloom ' +
        'filter, which has no part in it.',
      table: tabulate(trials, {
        cached: 'Cached',
        expiring: 'Most expiring in a second',
        loading: 'Most loaded in a second',
      }),
      charts: [
        {
          kind: 'lines',
          name: 'mass-expiry-schedule',
          title: 'Entries that expire, per second',
          subtitle: `${figure(products)} products loaded at once, by their TTLs in Redis`,
          xLabel: 'seconds',
          series: seriesOf(trials, 'expiring'),
        },
        {
          kind: 'lines',
          name: 'mass-expiry',
          title: 'Products loaded from MySQL, per second',
          subtitle: `The first seconds of that, with ${figure(POPULAR)} of them read once a second`,
          xLabel: 'seconds',
          series: seriesOf(trials, 'loading'),
          limit: check.limit,
          span: { label: 'first expiry', from: LEAD_MS / 1000, to: LEAD_MS / 1000 },
        },
      ],
      checks: [check],
    };
  },
};

function readPage(stack: Stack, page: number): Promise<Reply> {
  const ids = Array.from({ length: PAGE }, (_, n) => page * PAGE + n + 1);
  return stack.instance().readMany(ids);
}
