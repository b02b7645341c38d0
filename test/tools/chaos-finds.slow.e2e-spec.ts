// Chaos must find the violation when a defence is off. Each run goes on until it has.
import { type ChaosOptions, LIMITS } from '../../src/tools/chaos/chaos.js';
import { checkFreshness } from '../../src/tools/chaos/checks/freshness.js';
import { checkLists } from '../../src/tools/chaos/checks/lists/check-lists.js';
import { ensureBuilt } from '../support/index.js';
import { chaos } from './run-chaos.js';

jest.setTimeout(400_000);
beforeAll(() => ensureBuilt());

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
