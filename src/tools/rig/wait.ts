import { setTimeout as sleep } from 'node:timers/promises';

export interface WaitOptions {
  timeoutMs?: number;
  intervalMs?: number;
}

/** Repeats `attempt` until it does not throw. When time is up, its last error is the failure. */
export async function eventually<T>(
  attempt: () => T | Promise<T>,
  { timeoutMs = 20_000, intervalMs = 20 }: WaitOptions = {},
): Promise<T> {
  const giveUpAt = performance.now() + timeoutMs;
  for (;;) {
    try {
      return await attempt();
    } catch (error) {
      if (performance.now() > giveUpAt) throw error;
    }
    await sleep(intervalMs);
  }
}

/** Repeats `condition` until it gives something truthy, and returns that. */
export function waitFor<T>(
  condition: () => T | Promise<T>,
  options?: WaitOptions,
): Promise<NonNullable<T>> {
  return eventually(async () => {
    const value = await condition();
    if (!value) throw new Error(`Gave up waiting for ${condition.toString()}`);
    return value;
  }, options);
}
