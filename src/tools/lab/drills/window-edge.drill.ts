import { setTimeout as sleep } from 'node:timers/promises';
import { seriesOf, tabulate } from '../charts/chart.js';
import type { Curve, Point } from '../charts/curve.js';
import { checkOf, type Drill } from '../drill.js';
import { type Instance, openLoop, type Reply } from '../../rig/index.js';

const LIMIT = 20;
const WINDOW_MS = 5000;
const BURST_MS = 1200;
const BURST_PER_SECOND = 80;
const BURST_AT_MS = WINDOW_MS - BURST_MS / 2;

const ALGORITHMS = {
  'fixed-window': 'Fixed window',
  'token-bucket': 'Token bucket',
  'sliding-window': 'Sliding window',
};

export const windowEdge: Drill = {
  name: 'window-edge',
  title: 'A burst at the edge of a throttle’s window',
  problem:
    'A throttle limits the requests of one client. If it counts in fixed windows of time, a ' +
    'client can spend one quota just before a window ends and another just after.',
  guide: 'locks-and-throttling',
  async run(lab) {
    const env = {
      THROTTLE_READ_LIMIT: String(LIMIT),
      THROTTLE_WRITE_LIMIT: String(LIMIT),
      THROTTLE_WINDOW_MS: String(WINDOW_MS),
    };
    const trials = await lab.run(
      { instances: 0, env },
      { label: 'The three algorithms, side by side', off: [] },
      async (stack) => {
        const throttles = await Promise.all(
          Object.entries(ALGORITHMS).map(async ([THROTTLE_ALGORITHM, label]) => ({
            label,
            instance: await stack.addInstance({ THROTTLE_ALGORITHM }),
          })),
        );
        return Promise.all(
          throttles.map(async ({ label, instance }) => ({ label, ...(await burst(instance)) })),
        );
      },
    );

    const [fixed, bucket, sliding] = trials;
    const terms = {
      figure: 'Requests admitted in the burst',
      // Close to two quotas. A bucket may rightly admit one, and what it regains meanwhile.
      limit: LIMIT * 1.75,
      failure: (n: string): string =>
        `A fixed window of ${LIMIT} requests admitted ${n} within ${BURST_MS / 1000} s.`,
    };
    return {
      method:
        `The quota is ${LIMIT} requests in ${WINDOW_MS / 1000} s. A client sends one request, ` +
        `which opens a fixed window, and then ${BURST_PER_SECOND} a second for the ` +
        `${BURST_MS / 1000} s around that window’s end.`,
      table: tabulate(trials, { admitted: 'Admitted in the burst', refused: 'Refused' }),
      charts: [
        {
          kind: 'lines',
          name: 'window-edge',
          title: 'Requests admitted since the burst began',
          subtitle: `The quota is ${LIMIT} in ${WINDOW_MS / 1000} s`,
          xLabel: 'seconds',
          series: seriesOf(trials, 'admitted'),
          limit: terms.limit,
          span: { label: 'the window ends', from: BURST_MS / 2000, to: BURST_MS / 2000 },
        },
      ],
      checks: [
        checkOf(fixed, bucket, 'admitted', { ...terms, defence: 'tokenBucket' }),
        checkOf(fixed, sliding, 'admitted', { ...terms, defence: 'slidingWindow' }),
      ],
    };
  },
};

async function burst(instance: Instance): Promise<{ admitted: Curve; refused: number }> {
  // A malformed id is counted like any other, and is answered without a load to wait for.
  const send = (): Promise<Reply> => instance.read('none');
  // The first answer of a process is slow, and would make the burst late. Writes count apart.
  await instance.patch('none', {});
  await send();
  await sleep(BURST_AT_MS);
  const samples = await openLoop({ perSecond: BURST_PER_SECOND, durationMs: BURST_MS, send });
  let soFar = 0;
  const admitted = samples.map(({ status }, n): Point => {
    if (status === 400) soFar++;
    return [n / BURST_PER_SECOND, soFar];
  });
  return { admitted, refused: samples.filter(({ status }) => status === 429).length };
}
