import { HttpException, HttpStatus } from '@nestjs/common';

/** Results that mean that a store failed, although nothing was thrown. */
const FAILED_RESULTS = new Set(['unreachable', 'unavailable', 'unknown']);

/** How a step ended. The name is never an error's message, which may quote a row or a password. */
export interface Outcome {
  name: string;
  isFailure: boolean;
}

/** Thrown to leave the usual path, and not because something went wrong. */
export abstract class ExpectedError extends Error {
  abstract readonly code: string;
}

export function outcomeOfResult(name: string): Outcome {
  return { name, isFailure: FAILED_RESULTS.has(name) };
}

/** A 404, a 409 or a 429 is a correct answer, so it does not count as a failure. */
export function outcomeOfError(error: unknown): Outcome {
  const status = error instanceof HttpException ? error.getStatus() : undefined;
  const isRefusal = status !== undefined && status < HttpStatus.INTERNAL_SERVER_ERROR;
  const { code, constructor } = Object(error) as { code?: unknown; constructor?: { name: string } };
  return {
    name: typeof code === 'string' ? code : (constructor?.name ?? 'Error'),
    isFailure: !isRefusal && !(error instanceof ExpectedError),
  };
}

export const kindOf = ({ kind }: { kind: string }): string => kind;
