import { type Instance, type Stack, STRONG } from '../breakwater.js';
import { BREAKWATER, breakwater, start } from '../contenders.js';
import { measureRate, type Reads, readsOf } from '../load.js';
import { serverCounter } from '../mysql.js';
import { atLeast, compare, race } from '../race.js';
import type { Case, Settings } from '../settings.js';
import { withStack } from '../with-stack.js';

const NO_CACHE = breakwater('no cache', { DISABLED_DEFENCES: 'cache' });

export const strong: Case = {
  name: 'strong',
  title: 'Strong reads of one hot product',
  run(settings) {
    // Instances on one database would be a fleet, and each would get half of ORIGIN_MAX_QPS.
    const stores = { mysqlUrl: settings.mysqlUrl, products: 1 };
    return withStack(stores, (one) =>
      withStack(stores, async (other) => {
        const cached = { name: BREAKWATER.name, instance: await start(one, BREAKWATER) };
        const uncached = { name: NO_CACHE.name, instance: await start(other, NO_CACHE) };
        // The two products were seeded at different times, and their bodies must be the same.
        await other.database.query('REPLACE INTO products SELECT * FROM ??.products', [
          one.database.name,
        ]);
        const { text: body } = await cached.instance.read(1);
        const reads = { ...readsOf(['1']), headers: STRONG, body };
        compare(await race([cached, uncached], reads, settings), cached.name, uncached.name, 3);

        // The counter is the whole server's, so nobody else may use the server now.
        await other.removeInstances();
        const shares = await readsPerStatement(one, cached.instance, reads, settings);
        atLeast('reads for each statement that MySQL counted', shares, 30);
      }),
    );
  },
};

/** Every statement counts, those of the instance's background work too. */
async function readsPerStatement(
  stack: Stack,
  instance: Instance,
  reads: Reads,
  { rounds, seconds }: Settings,
): Promise<number[]> {
  const shares: number[] = [];
  while (shares.length < rounds) {
    const before = await serverCounter(stack, 'Questions');
    const answered = (await measureRate(instance, reads, seconds)) * seconds;
    shares.push(answered / ((await serverCounter(stack, 'Questions')) - before));
  }
  return shares;
}
