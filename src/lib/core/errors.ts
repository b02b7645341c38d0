import { HttpStatus } from '@nestjs/common';
import { DatabaseUnavailableError, isLost } from '../stores/database/errors.js';
import { BreakwaterException } from '../support/breakwater.exception.js';
import { DeadlineError } from '../support/deadline.js';
import { ExpectedError } from '../support/tracing/step.js';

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

/**
 * Carries a loaded value that must not be stored or shared. It is thrown like an error, so that no
 * step of the read path keeps the value. The code that began the read unwraps the value, and
 * answers with it.
 */
export class NotCacheable extends ExpectedError {
  readonly code = 'not-cacheable';
  /** Private, so that a logger which prints this error does not print the value. */
  readonly #value: unknown;

  constructor(
    cache: string,
    readonly reason: string,
    value: unknown,
  ) {
    super(`A value of "${cache}" is not cached, because ${reason}.`);
    this.#value = value;
  }

  /** Use it in a `catch`. It gives the value, and rethrows any other kind of error. */
  static unwrap(this: void, error: unknown): unknown {
    if (error instanceof NotCacheable) return error.#value;
    throw error;
  }

  /**
   * Use it in a `catch` around a load. If a read inside the load threw a `NotCacheable`, that holds
   * another cache's value. It must not be mistaken for the value of this load.
   */
  static rethrowWithoutValue(this: void, error: unknown): never {
    throw error instanceof NotCacheable ? new Error(error.message, { cause: error }) : error;
  }
}
