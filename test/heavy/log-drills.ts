/** A busy machine must not be taken for a dead Redis. A killed one is still noticed at once. */
export const PATIENT = { REDIS_TIMEOUT_MS: '5000' };

/** Collect them with `npx jest log-drills | grep ^Measured`. */
export function report(drill, figures) {
  process.stdout.write(`Measured, ${drill}: ${JSON.stringify(figures)}\n`);
}
