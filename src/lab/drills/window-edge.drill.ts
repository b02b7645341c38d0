import { setTimeout as sleep } from 'node:timers/promises';
import { type Point, tabulate, toneOf } from '../charts/chart.js';
import { between, type Drill } from '../drill.js';
import { type Instance, openLoop, type Reply } from '../rig/index.js';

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
    const check = {
      figure: 'Requests admitted in the burst',
      limit: LIMIT * 1.75,
    };
    return {
      method:
        `The limit is ${LIMIT} requests in ${WINDOW_MS / 1000} s. A client sends one request, ` +
        `which opens a fixed window, and then ${BURST_PER_SECOND} a second for the ` +
        `${BURST_MS / 1000} s around that window’s end.`,
      table: tabulate(trials, { admitted: 'Admitted in the burst', refused: 'Refused' }),
      charts: [
        {
          kind: 'lines',
          name: 'window-edge',
          title: 'Requests admitted since the burst began',
          subtitle: `The limit is ${LIMIT} in ${WINDOW_MS / 1000} s`,
          xLabel: 'seconds',
          series: trials.map(({ label, points }, n) => ({ label, tone: toneOf(n, 3), points })),
          level: { label: 'limit', value: LIMIT },
          span: { label: 'the window ends', from: BURST_MS / 2000, to: BURST_MS / 2000 },
        },
      ],
      checks: [
        { ...check, ...between(fixed, bucket, 'admitted') },
        { ...check, ...between(fixed, sliding, 'admitted') },
      ],
    };
  },
};

async function burst(
  instance: Instance,
): Promise<{ admitted: number; refused: number; points: Point[] }> {
  // A malformed id is counted like any other, and is answered without a load to wait for.
  const send = (): Promise<Reply> => instance.read('none');
  // The first answer of a process is slow, and would make the burst late. Writes count apart.
  await instance.patch('none', {});
  await send();
  await sleep(BURST_AT_MS);
  const samples = await openLoop({ perSecond: BURST_PER_SECOND, durationMs: BURST_MS, send });
  let admitted = 0;
  const points = samples.map(({ status }, n): Point => {
    if (status === 400) admitted++;
    return [n / BURST_PER_SECOND, admitted];
  });
  return { admitted, refused: samples.filter(({ status }) => status === 429).length, points };
}
