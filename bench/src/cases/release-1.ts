import { type Stack, waitFor } from '../breakwater.js';
import { BREAKWATER, type Contender, FAST_PATH, start } from '../contenders.js';
import { readsOf } from '../load.js';
import { compare, raceOnOneCore, type Runner } from '../race.js';
import { buildRelease1, withRelease1Stack } from '../release-1.js';
import type { Case } from '../settings.js';
import { withStack } from '../with-stack.js';
import { CACHE_TTL_MS } from './reads.js';

export const release1: Case = {
  name: 'release1',
  title: 'One hot product, a local hit: today against release 1',
  async run(settings) {
    if (process.platform !== 'linux') return console.log('  Skipped: it needs taskset, on Linux.');
    const { mysqlUrl } = settings;
    const script = await buildRelease1();
    // On today's schema release 1 does not trust its cache, so it gets stores of its own.
    await withStack({ mysqlUrl, products: 1 }, (ours) =>
      withRelease1Stack({ mysqlUrl, products: 1 }, async (theirs) => {
        for (const today of [BREAKWATER, FAST_PATH]) {
          const old = { ...today, name: today.name.replace('Breakwater', 'release 1'), script };
          const startBoth = (): Promise<Runner[]> =>
            Promise.all([startWarm(ours, today), startWarm(theirs, old)]);
          const rates = await raceOnOneCore(startBoth, readsOf(['1']), settings);
          compare(rates, today.name, old.name, 1);
        }
      }),
    );
  },
};

async function startWarm(stack: Stack, contender: Contender): Promise<Runner> {
  const instance = await start(stack, contender, { CACHE_TTL_MS });
  await instance.trusted();
  await waitFor(async () => (await instance.read(1)).detail === 'local');
  return { name: contender.name, instance };
}
