import { HttpException, HttpStatus } from '@nestjs/common';
import { BreakwaterException } from '../../support/breakwater.exception.js';

const MESSAGES = {
  'origin-busy': 'The database has more reads waiting than it can take.',
  'origin-failed': 'The database failed or did not answer in time.',
};

/** A read could not be loaded from MySQL. */
export class OriginUnavailableException extends BreakwaterException {
  constructor(
    readonly reason: keyof typeof MESSAGES,
    cause?: unknown,
  ) {
    super(HttpStatus.SERVICE_UNAVAILABLE, reason, MESSAGES[reason], 1, cause);
  }
}

/** A 4xx from a handler is an answer about the request, not a failure of the database. */
export function isClientError(error: unknown): boolean {
  return error instanceof HttpException && error.getStatus() < 500;
}

export function asUnavailable(error: unknown): OriginUnavailableException {
  if (error instanceof OriginUnavailableException) return error;
  return new OriginUnavailableException('origin-failed', error);
}
