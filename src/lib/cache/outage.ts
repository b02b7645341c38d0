import { HttpStatus } from '@nestjs/common';
import { isUnavailable } from '../database/errors.js';
import { BreakwaterException } from '../support/breakwater.exception.js';
import { DeadlineError } from '../support/deadline.js';

/** Limits how far `error.cause` is followed, because the chain may be circular. */
const MAX_CAUSES = 5;

const MESSAGES = {
  'origin-busy': 'The database has more reads waiting than it can take.',
  'origin-failed': 'The database failed or did not answer in time.',
};

/** A read could not be loaded from the database. */
export class OriginUnavailableException extends BreakwaterException {
  constructor(
    readonly reason: keyof typeof MESSAGES,
    cause?: unknown,
  ) {
    super(HttpStatus.SERVICE_UNAVAILABLE, reason, MESSAGES[reason], 1, cause);
  }
}

/**
 * Whether the database was unreachable or too slow. The app may have wrapped that in its own error.
 */
export function isDatabaseFailure(error: unknown): boolean {
  // This error comes from a read inside the load. The breaker has already counted that failure.
  if (error instanceof OriginUnavailableException) return false;
  for (let depth = 0; error && depth < MAX_CAUSES; depth++, error = (error as Error).cause) {
    if (isUnavailable(error)) return true;
  }
  return false;
}

/** Whether a read should fall back on a stale copy or a 503. Any other error is the app's own. */
export function isOutage(error: unknown): boolean {
  return (
    error instanceof OriginUnavailableException ||
    error instanceof DeadlineError ||
    isDatabaseFailure(error)
  );
}

export function asUnavailable(error: unknown): OriginUnavailableException {
  if (error instanceof OriginUnavailableException) return error;
  return new OriginUnavailableException('origin-failed', error);
}
