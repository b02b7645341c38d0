import { type Stack, waitFor } from '../breakwater.js';
import { BREAKWATER, type Contender, FAST_PATH, start } from '../contenders.js';
import { compare, race, type Runner } from '../race.js';
import { buildRelease1, withRelease1Stack } from '../release-1.js';
import type { Case } from '../settings.js';
import { withStack } from '../with-stack.js';
import { CACHE_TTL_MS } from './reads.js';

export const release1: Case = {
  name: 'release1',
  title: 'One hot product, a local hit: today against release 1',
  async run(settings) {
    const { mysqlUrl } = settings;
    const script = await buildRelease1();
    const old = { ...BREAKWATER, name: 'release 1', script };
    const oldFastPath = { ...FAST_PATH, name: 'release 1, FAST_PATH=on', script };
    // On today's schema release 1 does not trust its cache, so it gets stores of its own.
    const rates = await withStack({ mysqlUrl, products: 1 }, (ours) =>
      withRelease1Stack({ mysqlUrl, products: 1 }, async (theirs) => {
        const runners = [
          await startWarm(ours, BREAKWATER),
          await startWarm(theirs, old),
          await startWarm(ours, FAST_PATH),
          await startWarm(theirs, oldFastPath),
        ];
        return race(runners, { method: 'GET', ids: ['1'] }, settings);
      }),
    );
    compare(rates, BREAKWATER.name, old.name, 1);
    compare(rates, FAST_PATH.name, oldFastPath.name, 1);
  },
};

async function startWarm(stack: Stack, contender: Contender): Promise<Runner> {
  const instance = await start(stack, contender, { CACHE_TTL_MS });
  await instance.trusted();
  await waitFor(async () => (await instance.read(1)).detail === 'local');
  return { name: contender.name, instance };
}
