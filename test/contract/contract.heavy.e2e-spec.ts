// One contract, for every server and every adapter. `DISABLED_DEFENCES` reaches the instances.
import { freshRedis } from '../support/index.js';
import { Fleet } from './fleet.js';
import { expectRecoveryFromRestore, freshnessCases } from './freshness.cases.js';
import { outageCases } from './outage.cases.js';
import { expectRowsFreedAfterSilence, isolationCases, postgresCases } from './postgres.cases.js';
import { type Setup, SETUPS } from './setups.js';
import { transactionCases } from './transaction.cases.js';

let redisUrl: string;
beforeAll(async () => {
  redisUrl = (await freshRedis()).url;
});

/** A fleet for the tests of the enclosing block. */
function useFleet(setup: Setup, prepare?): () => Fleet {
  let fleet: Fleet;
  beforeAll(async () => {
    fleet = await Fleet.start(setup, redisUrl, prepare);
  });
  afterAll(() => fleet?.stop());
  return () => fleet;
}

for (const setup of SETUPS) {
  (setup.isInstalled ? describe : describe.skip)(setup.name, () => {
    describe('with default settings', () => {
      const current = useFleet(setup);
      freshnessCases(current);
      transactionCases(current);
      outageCases(current);
      if (setup.dialect === 'postgres') postgresCases(current);
    });

    if (setup.dialect !== 'postgres') return;
    describe.each(['repeatable read', 'serializable'])('with %s as the default', (level) => {
      const current = useFleet(setup, ({ name, query }) =>
        query(`ALTER DATABASE ${name} SET default_transaction_isolation = '${level}'`),
      );
      isolationCases(current, level);
    });
  });
}

// Each of these waits for about five seconds, so they run side by side, each on a fleet of its own.
describe('slow cases', () => {
  for (const setup of SETUPS) {
    const run = (name: string, check: (fleet: Fleet) => Promise<void>) =>
      (setup.isInstalled ? it.concurrent : it.skip)(`${setup.name} ${name}`, async () => {
        const fleet = await Fleet.start(setup, redisUrl);
        await check(fleet).finally(() => fleet.stop());
      });
    run('forgets a write that a restore has lost, and caches again', expectRecoveryFromRestore);
    // On MySQL this takes the app's own `wait_timeout`.
    if (setup.dialect === 'postgres') {
      run('frees the rows of a transaction that has gone silent', expectRowsFreedAfterSilence);
    }
  }
});
