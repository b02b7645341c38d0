import { HttpStatus } from '@nestjs/common';
import type { FastifyReply, FastifyRequest } from 'fastify';
import { sendProblem } from './problem.filter.js';
import { ProblemException } from './problem.js';

const EXPOSED_HEADERS =
  'Allow, Cache-Status, ETag, Location, RateLimit, RateLimit-Policy, Retry-After, Server-Timing, ' +
  'WWW-Authenticate, X-Request-Id';

const PREFLIGHT_HEADERS = {
  'access-control-allow-methods': 'GET, HEAD, POST, PUT, PATCH, DELETE',
  // `*` admits the headers that a page's own tools add. By the standard, it does not cover Authorization.
  'access-control-allow-headers':
    'Authorization, Cache-Control, Content-Type, Idempotency-Key, If-Match, If-None-Match, ' +
    'X-Request-Id, traceparent, *',
  // The longest that Chromium keeps a preflight.
  'access-control-max-age': '7200',
};

type Headers = Record<string, string>;

/**
 * Lets pages on the listed origins read our answers. `@fastify/cors` would miss the refusals that are
 * sent before its hook, and its catch-all OPTIONS route would turn every 404 into a 405.
 */
export class Cors {
  /** For a request that could not be read. Its origin is unknown, and its refusal holds no data. */
  readonly unreadableHeaders: Headers;
  private readonly isOn: boolean;
  private readonly listed = new Map<string | undefined, Headers>();
  private readonly others: Headers;

  constructor(origins: string[]) {
    this.isOn = origins.length > 0;
    this.unreadableHeaders = this.isOn ? headersFor('*') : {};
    // A shared cache must not give one origin's answer to another. So with a list, even the answer
    // to a request without an Origin says that it varies. With `*`, all answers are the same.
    this.others = origins.includes('*') ? headersFor('*') : { vary: 'Origin' };
    if (origins.includes('*')) return;
    for (const origin of origins)
      this.listed.set(origin, { ...this.others, ...headersFor(origin) });
  }

  /** Call it before anything can refuse the request, so that a page can read the refusal too. */
  setHeaders(request: FastifyRequest, reply: FastifyReply): void {
    if (this.isOn) reply.headers(this.listed.get(request.headers.origin) ?? this.others);
  }

  isPreflight({ method, headers }: FastifyRequest): boolean {
    return this.isOn && method === 'OPTIONS' && 'access-control-request-method' in headers;
  }

  /** The same for any path, so that the page goes on to get the real 404 or 405. */
  answerPreflight(reply: FastifyReply): void {
    if (!reply.hasHeader('access-control-allow-origin')) {
      const detail = "The request's Origin is not one of CORS_ORIGINS.";
      const refusal = new ProblemException(HttpStatus.FORBIDDEN, 'origin-not-allowed', detail);
      return sendProblem(reply, refusal);
    }
    void reply.status(HttpStatus.NO_CONTENT).headers(PREFLIGHT_HEADERS).send();
  }
}

function headersFor(origin: string): Headers {
  return {
    'access-control-allow-origin': origin,
    'access-control-expose-headers': EXPOSED_HEADERS,
    // Without it, the browser hides Server-Timing from its Performance API.
    'timing-allow-origin': origin,
  };
}
