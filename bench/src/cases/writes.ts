import { breakwater, start } from '../contenders.js';
import { compare, race } from '../race.js';
import type { Case } from '../settings.js';
import { withStack } from '../with-stack.js';

const PRODUCTS = 5000;
const env = { THROTTLE_WRITE_LIMIT: '1000000000' };
const FULL = breakwater('PUT', env);
const BARE = breakwater('PUT without lock, outbox and invalidation', {
  ...env,
  DISABLED_DEFENCES: 'lock,outbox,invalidation',
  // Or the binlog would do the invalidating.
  BINLOG: 'off',
});

export const writes: Case = {
  name: 'put',
  title: `PUT, over ${PRODUCTS} products`,
  run(settings) {
    const stores = { mysqlUrl: settings.mysqlUrl, products: PRODUCTS };
    const ids = Array.from({ length: PRODUCTS }, (_, index) => String(index + 1));
    return withStack(stores, (one) =>
      withStack(stores, async (other) => {
        const runners = [
          { name: FULL.name, instance: await start(one, FULL) },
          { name: BARE.name, instance: await start(other, BARE) },
        ];
        compare(await race(runners, { method: 'PUT', ids }, settings), FULL.name, BARE.name, 0.5);
      }),
    );
  },
};
