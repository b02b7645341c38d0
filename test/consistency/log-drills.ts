/** A busy machine must not be taken for a dead Redis, or for an overloaded instance. */
export const PATIENT = { REDIS_TIMEOUT_MS: '5000', HTTP_MAX_LAG_MS: '0' };

/** Collect them with `npx jest log-drills | grep ^Measured`. */
export function report(drill, figures) {
  process.stdout.write(`Measured, ${drill}: ${JSON.stringify(figures)}\n`);
}
