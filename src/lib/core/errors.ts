import { HttpStatus } from '@nestjs/common';
import { DatabaseUnavailableError, isLost } from '../stores/database/errors.js';
import { BreakwaterException } from '../support/breakwater.exception.js';
import { DeadlineError } from '../support/deadline.js';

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
 * Whether the database was out of reach, or passed a limit that Breakwater has set. An error that a
 * healthy server gives, such as a deadlock or the app's own timeout, is the app's to handle. No ORM's
 * errors are known here, because `LoadScopes.run` hears a lost connection at the driver.
 */
export function isDatabaseFailure(error: unknown): boolean {
  return error instanceof DatabaseUnavailableError || isLost(error);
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
