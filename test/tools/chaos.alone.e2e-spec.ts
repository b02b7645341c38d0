import { type ChaosOptions, LIMITS, runChaos } from '../../src/tools/chaos/chaos.js';
import { checkHistory } from '../../src/tools/chaos/checks/check-history.js';
import { checkFreshness } from '../../src/tools/chaos/checks/freshness.js';
import { checkLists } from '../../src/tools/chaos/checks/lists/check-lists.js';
import { effectsOf } from '../../src/tools/chaos/checks/restores.js';
import { outcomeOf } from '../../src/tools/chaos/history.js';
import { ensureBuilt } from '../support/index.js';

jest.setTimeout(400_000);
beforeAll(() => ensureBuilt());

async function chaos(options: Partial<ChaosOptions>) {
  const { history } = await runChaos({
    seed: 1,
    minutes: 0.75,
    rate: 50,
    topology: 'single',
    ...options,
  });
  // This still finds a read that hangs. The one second is for `npm run chaos` on a quiet machine.
  return { history, violations: checkHistory(history, { ...LIMITS, readDeadlineMs: 5000 }) };
}

it('finds no violation with every defence on', async () => {
  const { history, violations } = await chaos({});

  expect(violations.slice(0, 3)).toEqual([]);
  // A service that refused everything would break no promise either.
  expect(history.faults.some(({ struck }) => struck)).toBe(true);
  expect(history.reads.filter(({ status }) => status === 200).length).toBeGreaterThan(500);
  expect(history.writes.filter((w) => outcomeOf(w) === 'committed').length).toBeGreaterThan(10);
  const strong = history.reads.filter(({ isStrong, detail }) => isStrong && detail !== 'stale');
  expect(strong.filter(({ status }) => status === 200).length).toBeGreaterThan(50);
  expect(history.queries.length).toBeGreaterThan(10);

  const lists = history.reads.filter((r) => r.list && r.seen.length > 0 && r.detail !== 'stale');
  expect(lists.filter(({ list }) => list.after).length).toBeGreaterThan(10);
  expect(lists.filter(({ list }) => list.sku).length).toBeGreaterThan(10);
  expect(lists.filter(({ isStrong }) => isStrong).length).toBeGreaterThan(10);
  expect(
    history.writes.filter(({ changes, listing }) => changes && listing).length,
  ).toBeGreaterThan(5);
  // The rate at MySQL is checked on these, so they must include the pages' and the SKUs' own.
  for (const condition of [/category = /, /sku = /]) {
    expect(history.queries).toContainEqual(
      expect.objectContaining({ kind: 'list', sql: expect.stringMatching(condition) }),
    );
  }
});

it('finds a page and a SKU that lack a product without dependencies', async () => {
  const stale = [/page lacked product/, /lookup by SKU lacked product/];
  const showsBoth = (violations) =>
    stale.every((words) => violations.some(({ claim }) => words.test(claim)));

  const { violations } = await chaos({
    disable: ['dependencies'],
    faults: ['deaf-instance'],
    rate: 20,
    minutes: 3,
    until: (soFar) => showsBoth(checkLists(soFar, LIMITS.boundMs)),
  });

  expect(showsBoth(violations)).toBe(true);
});

it('finds none when MySQL is restored', async () => {
  const until: ChaosOptions['until'] = ({ restores }) => restores.length > 0;
  const { history, violations } = await chaos({ faults: ['restore-database'], minutes: 3, until });

  expect(violations.slice(0, 3)).toEqual([]);
  expect(effectsOf(history.restores[0]).putBack.length).toBeGreaterThan(0);
});

it.each([
  ['leaseCheck,logCheck', 'frozen-loader', 4],
  ['outbox', 'crash-after-commit', 3],
  ['logCheck', 'silent-rollback', 4],
  ['heartbeat', 'cut-off-instance', 4],
])('finds an old value without %s, through %s', async (defences, fault, promise) => {
  // Once is enough, unless the machine is so busy that the race does not come about.
  const until: ChaosOptions['until'] = (soFar) =>
    checkFreshness(soFar, LIMITS.boundMs).some((found) => found.promise === promise);

  const { violations } = await chaos({
    disable: defences.split(','),
    faults: [fault],
    rate: 20,
    minutes: 3,
    until,
  });

  expect(violations.map((violation) => violation.promise)).toContain(promise);
});
