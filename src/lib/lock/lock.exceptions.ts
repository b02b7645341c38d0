import { HttpStatus } from '@nestjs/common';
import { BreakwaterException } from '../support/breakwater.exception.js';

const RETRY_AFTER_SECONDS = 1;

const LOSSES = {
  expired: 'expired before the work ended',
  overdue: 'was held for longer than allowed',
  shutdown: 'was given back because this instance is stopping',
  abandoned: 'was given back before the work began',
};

export type Loss = keyof typeof LOSSES;

export function lockBusy(name: string): BreakwaterException {
  const message = `Another request holds the ${name} lock. Try again shortly.`;
  return new BreakwaterException(HttpStatus.CONFLICT, 'lock-busy', message, RETRY_AFTER_SECONDS);
}

export function lockUnavailable(name: string, cause?: unknown): BreakwaterException {
  return unavailable('lock-unavailable', `The ${name} lock cannot be taken right now.`, cause);
}

/** The reason of an aborted signal, so `signal.throwIfAborted()` in a handler answers 503. */
export function lockLost(name: string, loss: Loss): BreakwaterException {
  return unavailable('lock-lost', `The ${name} lock ${LOSSES[loss]}.`);
}

function unavailable(code: string, message: string, cause?: unknown): BreakwaterException {
  const status = HttpStatus.SERVICE_UNAVAILABLE;
  return new BreakwaterException(status, code, message, RETRY_AFTER_SECONDS, cause);
}
