import { waitFor } from '../breakwater.js';
import { breakwater, start } from '../contenders.js';
import { verdict } from '../race.js';
import type { Case } from '../settings.js';
import { withStack } from '../with-stack.js';

const IDS = Array.from({ length: 100 }, (_, index) => index + 1);
/** So long that the number of round trips can be read off the time taken. */
const ROUND_TRIP_MS = 100;

export const batch: Case = {
  name: 'batch',
  title: 'A batch of 100 ids',
  // It has a MySQL of its own. Counting queries leaves the general log on, which slows later cases.
  run: () =>
    withStack({ proxied: true }, async (stack) => {
      // The throttle has a round trip of its own, and the others have queries of their own.
      const instance = await start(
        stack,
        breakwater('Breakwater', {
          DISABLED_DEFENCES: 'localCache,throttle,hotKeys',
          AUDIT_PER_SECOND: '0',
          REDIS_TIMEOUT_MS: '600',
        }),
      );
      const readAll = async (detail: string): Promise<boolean> =>
        (await instance.http.get(`/products?ids=${IDS.join()}`)).detail === detail;
      await waitFor(async () => (await instance.read(10 ** 9 + Date.now())).detail === 'bloom');

      const log = await stack.countQueries();
      if (!(await readAll('origin'))) throw new Error('The cold batch did not come from MySQL');
      const queries = (await log.loads()).length;
      verdict('queries, cold', String(queries), 'at most 1', queries <= 1);

      // The heartbeat shares the connection, and a lookup can queue behind it: take the quickest.
      instance.proxies.redis.delayMs = ROUND_TRIP_MS;
      let quickestMs = Infinity;
      for (let attempt = 0; attempt < 10; attempt++) {
        const startedAt = performance.now();
        if (await readAll('redis'))
          quickestMs = Math.min(quickestMs, performance.now() - startedAt);
      }
      const trips = Math.floor(quickestMs / ROUND_TRIP_MS);
      verdict('round trips to Redis, warm', String(trips), 'one', trips === 1);
    }),
};
