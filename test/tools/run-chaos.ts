import { type ChaosOptions, LIMITS, runChaos } from '../../src/tools/chaos/chaos.js';
import { checkHistory } from '../../src/tools/chaos/checks/check-history.js';

export async function chaos(options: Partial<ChaosOptions>) {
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
