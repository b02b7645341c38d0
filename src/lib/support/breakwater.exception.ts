import { HttpException, type HttpStatus } from '@nestjs/common';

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
