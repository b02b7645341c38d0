import { type ChaosOptions, LIMITS, runChaos } from '../../src/lab/chaos/chaos.js';
import { checkHistory } from '../../src/lab/chaos/checks/check-history.js';
import { checkFreshness } from '../../src/lab/chaos/checks/freshness.js';
import { outcomeOf } from '../../src/lab/chaos/history.js';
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
  expect(history.queries.length).toBeGreaterThan(10);
});

it.each([
  ['leaseCheck', 'frozen-loader', 4],
  ['outbox', 'crash-after-commit', 3],
  ['heartbeat', 'deaf-instance', 4],
])('finds an old value without %s, through %s', async (defence, fault, promise) => {
  // Once is enough, unless the machine is so busy that the race does not come about.
  const until: ChaosOptions['until'] = (soFar) =>
    checkFreshness(soFar, LIMITS.boundMs).some((found) => found.promise === promise);

  const { violations } = await chaos({
    disable: [defence],
    faults: [fault],
    rate: 20,
    minutes: 3,
    until,
  });

  expect(violations.map((violation) => violation.promise)).toContain(promise);
});
