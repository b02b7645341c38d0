// An app that works without Breakwater works with it. For a longer search, or another one:
//
//     NO_HARM_RUNS=50 NO_HARM_SEED=7 npx jest test/host/no-harm
import fc from 'fast-check';
import { freshDatabase, freshRedis, waitFor } from '../../support/index.js';
import { startPostgres } from '../../support/postgres.js';
import { Trial } from './trial.js';
import { anyWorkload, HOT_IDS, WAYS } from './workload.js';

const numRuns = Number(process.env.NO_HARM_RUNS ?? 2);
/** With the default, the two runs hold every kind of migration. */
const seed = Number(process.env.NO_HARM_SEED ?? 3);

const SERVERS = {
  mysql: async () => ({ createDatabase: () => freshDatabase() }),
  postgres: () => startPostgres(),
};

/** A cache that stored nothing would pass every other check. So each way must give hits again. */
async function warmUp(trial) {
  for (const [instance, { counts }] of trial.shops.entries()) {
    for (const way of WAYS) {
      const read = (value) =>
        trial.read({ instance, way, subject: { by: 'id', value }, waitMs: 0, callers: 1 });
      await waitFor(async () => {
        const before = counts.loads;
        await Promise.all(HOT_IDS.map(read));
        return counts.loads === before;
      });
    }
  }
}

// A workload mostly waits, so the two servers can be tried at once.
it.concurrent.each(Object.keys(SERVERS))(
  'fails no call, write or migration that works without it, and keeps its promises, on %s',
  async (type) => {
    const server = await SERVERS[type]();
    const plain = await Trial.start(type, await server.createDatabase());
    const cached = await Trial.start(type, await server.createDatabase(), await freshRedis());
    await warmUp(cached);

    const property = fc.asyncProperty(fc.noShrink(anyWorkload), async (steps) => {
      // One after the other, or the cached app would hear the plain app's writes.
      const faults = { without: await plain.run(steps), with: await cached.run(steps) };
      expect(faults).toEqual({ without: [], with: [] });
      await cached.mendSchema();
      await warmUp(cached);
    });
    const { errorInstance, numRuns: run } = await fc.check(property, {
      seed,
      numRuns,
      unbiased: true,
    });
    // fast-check's own report would print every step of the workload.
    if (errorInstance)
      throw new Error(`Run ${run} of seed ${seed} failed.`, { cause: errorInstance });
  },
  120_000 + numRuns * 30_000,
);
