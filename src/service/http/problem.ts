import { STATUS_CODES } from 'node:http';
import { HttpException, HttpStatus } from '@nestjs/common';
import { BreakwaterException } from '../../lib/index.js';

export const PROBLEM_MEDIA_TYPE = 'application/problem+json';

/** An error as RFC 9457 describes it. */
export interface Problem {
  type: string;
  title: string;
  status: number;
  detail: string;
}

/** A refusal of the service's own. `members` are added to the problem's body. */
export class ProblemException extends BreakwaterException {
  constructor(
    status: HttpStatus,
    code: string,
    detail: string,
    readonly members: object = {},
  ) {
    super(status, code, detail);
  }
}

/** The request is fine, and this instance has no room for it now. Nothing was done. */
export function overloaded(detail: string): ProblemException {
  return new ProblemException(HttpStatus.SERVICE_UNAVAILABLE, 'overloaded', detail);
}

/** Without a `code` of its own, a problem is named after its status: `not-found`. */
export function problem(status: number, detail: string, code?: string): Problem {
  const title = STATUS_CODES[status] ?? 'Error';
  const name = code ?? title.toLowerCase().replaceAll(' ', '-');
  return { type: `urn:breakwater:problem:${name}`, title, status, detail };
}

/** Only an `HttpException` speaks for itself: any other error may hold SQL or a secret. */
export function toProblem(error: unknown): Problem {
  if (!(error instanceof HttpException)) {
    const detail = 'The request failed unexpectedly. The log has the cause, under this requestId.';
    return problem(HttpStatus.INTERNAL_SERVER_ERROR, detail);
  }
  const code = error instanceof BreakwaterException ? error.code : undefined;
  const members = error instanceof ProblemException ? error.members : undefined;
  return { ...problem(error.getStatus(), error.message, code), ...members };
}
