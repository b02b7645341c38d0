import { tabulate } from '../charts/chart.js';
import { checkOf, type Drill } from '../drill.js';
import { idsFrom } from '../../rig/index.js';
import { mysqlGoesBack, redisGoesBack } from '../../scenarios/index.js';

export const backInTime: Drill = {
  name: 'back-in-time',
  title: 'Redis or MySQL goes back in time',
  problem:
    'Redis can come back with copies that had been deleted, and a restore of MySQL can undo ' +
    'writes that are already cached. No delete is sent in either case.',
  guide: 'consistency',
  async run(lab) {
    const products = lab.size(100, 20);
    // A database of its own, since the drill replaces every table.
    const small = await lab.annex(2 * products);
    const trials = await small.compare(
      { instances: 2, off: ['hotKeys'] },
      [
        { label: 'Deletes alone', off: ['outbox', 'logCheck'] },
        { label: 'Checked against the log', off: [] },
      ],
      async (stack) => ({
        redis: (await redisGoesBack(stack, idsFrom(1, products))).old,
        mysql: (await mysqlGoesBack(stack, idsFrom(1 + products, products))).old,
      }),
    );

    const [deletes, log] = trials;
    const table = tabulate(trials, {
      redis: 'Redis gets old keys back',
      mysql: 'MySQL is restored',
    });
    return {
      method:
        `Two instances cache ${products} products. The lab saves Redis’s keys, changes every ` +
        'product, waits for the staleness bound, and puts the old keys back with no reconnect. ' +
        `Then it backs MySQL up, changes and caches ${products} other products, restores the ` +
        'backup under the running instances, and waits for the bound. After each fault, every ' +
        'product is read once. The figures are the unmarked answers that differ from MySQL. ' +
        'Hot-key refresh, the auditor and the binlog are off, since each could repair an entry.',
      table,
      charts: [
        {
          kind: 'bars',
          oneScale: true,
          name: 'back-in-time',
          title: 'Wrong answers that are not marked stale',
          subtitle: `Out of ${products} reads after each fault, all past the staleness bound`,
          ...table,
        },
      ],
      checks: [
        checkOf(deletes, log, 'redis', {
          figure: 'Old answers after Redis went back',
          limit: 0,
          defence: 'logCheck',
          failure: (n) => `With deletes alone, ${n} of ${products} reads got an old value.`,
        }),
        checkOf(deletes, log, 'mysql', {
          figure: 'Lost writes served after MySQL went back',
          limit: 0,
          defence: 'logCheck',
          failure: (n) =>
            `With deletes alone, ${n} of ${products} reads got a value that MySQL had lost.`,
        }),
      ],
      alsoExplain: ['outbox'],
    };
  },
};
