import { HttpException, type HttpStatus } from '@nestjs/common';
import type { HttpResponse } from './http.js';

/** A refusal that a client can act on. `code` is stable; the message is for people. */
export class BreakwaterException extends HttpException {
  constructor(
    status: HttpStatus,
    readonly code: string,
    message: string,
    readonly retryAfterSeconds?: number,
    cause?: unknown,
  ) {
    super({ statusCode: status, error: code, message }, status, { cause });
  }
}

/** Sets `Retry-After` if the error has one, as Nest's own filter will not. Returns the error. */
export function announceRetry<E>(error: E, response: HttpResponse): E {
  if (error instanceof BreakwaterException && error.retryAfterSeconds !== undefined) {
    response.header('Retry-After', String(error.retryAfterSeconds));
  }
  return error;
}
