import {
  Catch,
  HttpException,
  HttpStatus,
  Logger,
  type ArgumentsHost,
  type ExceptionFilter,
} from '@nestjs/common';
import type { FastifyReply } from 'fastify';
import { BreakwaterException, isUnavailable } from '../../lib/index.js';
import { safeStack } from '../../lib/support/safe-errors.js';
import { explainBodyError } from './json-body.js';
import { PROBLEM_MEDIA_TYPE, ProblemException, toProblem } from './problem.js';
import { REQUEST_ID_HEADER } from './request-id.js';

const logger = new Logger('Http');
/** Fastify would add the charset itself, but by parsing and rebuilding the type each time. */
const CONTENT_TYPE = `${PROBLEM_MEDIA_TYPE}; charset=utf-8`;

/** Refusals are not logged: in an outage there are thousands, and their cause was logged once. */
export function sendProblem(reply: FastifyReply, error: unknown): void {
  if (!(error instanceof HttpException)) {
    const { id: requestId, method, routeOptions } = reply.request;
    logger.error(`${method} ${routeOptions.url} failed`, { requestId }, safeStack(error));
  }
  problemSender(error)(reply);
}

/** Works out the answer once, so that a refusal which is sent very often costs little. */
export function problemSender(error: unknown): (reply: FastifyReply) => void {
  const problem = toProblem(error);
  const asked = error instanceof BreakwaterException ? error.retryAfterSeconds : undefined;
  const retryAfter = asked ?? (problem.status === HttpStatus.SERVICE_UNAVAILABLE ? 1 : undefined);
  const withoutClosingBrace = JSON.stringify(problem).slice(0, -1);

  return (reply) => {
    const { id } = reply.request;
    if (retryAfter !== undefined) reply.header('retry-after', retryAfter);
    if (problem.status === HttpStatus.UNAUTHORIZED) reply.header('www-authenticate', 'Bearer');
    // Without this header, CDNs keep some errors for a time of their own choice.
    if (!reply.hasHeader('cache-control')) reply.header('cache-control', 'no-store');
    void reply
      .status(problem.status)
      .header(REQUEST_ID_HEADER, id)
      .type(CONTENT_TYPE)
      .send(`${withoutClosingBrace},"requestId":${JSON.stringify(id)}}`);
  };
}

@Catch()
export class ProblemFilter implements ExceptionFilter {
  catch(error: unknown, host: ArgumentsHost): void {
    const reply = host.switchToHttp().getResponse<FastifyReply>();
    sendProblem(reply, isUnavailable(error) ? outage() : explainBodyError(error, reply.request));
  }
}

/** For a read that reached MySQL outside the cache and the gate, which say this themselves. */
function outage(): ProblemException {
  const detail = 'The database is busy or unreachable.';
  return new ProblemException(HttpStatus.SERVICE_UNAVAILABLE, 'database-unavailable', detail);
}
