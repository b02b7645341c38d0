import { type ChaosOptions, LIMITS, runChaos } from '../../src/lab/chaos/chaos.js';
import { checkHistory } from '../../src/lab/chaos/checks/check-history.js';
import { outcomeOf } from '../../src/lab/chaos/history.js';
import { ensureBuilt } from '../support/index.js';

jest.setTimeout(300_000);
beforeAll(() => ensureBuilt());

async function chaos(options: Partial<ChaosOptions>) {
  const { history } = await runChaos({ seed: 1, minutes: 0.1, topology: 'single', ...options });
  // This still finds a read that hangs. The one second is for `npm run chaos` on a quiet machine.
  return { history, violations: checkHistory(history, { ...LIMITS, readDeadlineMs: 5000 }) };
}

it('finds no violation with every defence on', async () => {
  const { history, violations } = await chaos({ minutes: 0.75 });

  expect(violations.slice(0, 3)).toEqual([]);
  // A service that refused everything would break no promise either.
  expect(history.faults.some(({ struck }) => struck)).toBe(true);
  expect(history.reads.filter(({ status }) => status === 200).length).toBeGreaterThan(1000);
  expect(history.writes.filter((w) => outcomeOf(w) === 'committed').length).toBeGreaterThan(50);
  expect(history.queries.length).toBeGreaterThan(50);
});

it.each([
  ['leaseCheck', 'frozen-loader', 4],
  ['outbox', 'crash-after-commit', 3],
  ['heartbeat', 'deaf-instance', 4],
])('finds an old value without %s, through %s', async (defence, fault, promise) => {
  const { violations } = await chaos({ disable: [defence], faults: [fault] });

  expect(violations.map((violation) => violation.promise)).toContain(promise);
});
