import { setTimeout as sleep } from 'node:timers/promises';
import {
  closedLoop,
  mostInAnySecond,
  openLoop,
  type Reply,
  runBreakwater,
  type Stack,
  summarise,
  zipf,
} from '../breakwater.js';
import { buildRelease1, withRelease1Stack } from '../release-1.js';
import type { Case } from '../settings.js';

const PRODUCTS = 2000;
const LOAD = { perSecond: 600, durationMs: 10_000 };
/** The trust that release 1 had before the migration lasts this long at most. */
const BOUND_MS = 2000;

export const upgrade: Case = {
  name: 'upgrade',
  title: `Two instances during an upgrade: 600 reads a second for 10 s, over ${PRODUCTS} warm products`,
  run: ({ mysqlUrl }) =>
    withRelease1Stack({ mysqlUrl, products: PRODUCTS }, async (stack) => {
      const program = await buildRelease1();
      await Promise.all([0, 1].map(() => stack.addInstance({}, program)));
      await warm(stack);
      await measure(stack, 'release 1, before the migration');

      await runBreakwater(['migrate'], { DATABASE_URL: stack.database.url });
      await sleep(BOUND_MS);
      await measure(stack, 'release 1, after the migration');

      await stack.removeInstances();
      await stack.addInstances(2);
      await stack.trusted();
      await measure(stack, 'this release, cold');
      await warm(stack);
      await measure(stack, 'this release, warm');
    }),
};

async function warm(stack: Stack): Promise<void> {
  await stack.trusted();
  const send = (index: number): Promise<Reply> => stack.instance(index).read(index + 1);
  await closedLoop({ concurrency: 8, count: PRODUCTS, send });
}

async function measure(stack: Stack, label: string): Promise<void> {
  const workload = zipf({ products: PRODUCTS });
  const log = await stack.countQueries();
  const send = (index: number): Promise<Reply> => stack.instance(index).read(workload.next());
  const { okShare } = summarise(await openLoop({ ...LOAD, send }));
  const loads = await log.loads();
  const queries = `${loads.length} queries, at most ${mostInAnySecond(loads)} in a second`;
  console.log(`  ${label.padEnd(36)}${queries}, ${(okShare * 100).toFixed(1)}% answered`);
}
