import { HttpStatus } from '@nestjs/common';
import { BreakwaterException } from '../../support/breakwater.exception.js';
import type { HttpRequest, HttpResponse } from '../../support/http.js';
import type { Answer, Found } from '../../cache/copies/answer.js';
import { describeAnswer } from './cache-status.js';
import type { CachedRoute } from './cached-routes.js';
import { matchesIfMatch, matchesIfNoneMatch } from './etag-conditions.js';

/** Sets the status and headers of an answer and gives its body. Throws the 404 of an absent key. */
export function respond(
  route: CachedRoute,
  key: string,
  answer: Answer,
  now: number,
  request: HttpRequest,
  response: HttpResponse,
): string | undefined {
  return respondWithJson(announce(route, key, answer, now, response), request, response);
}

/** Gives the body for a GET or a HEAD, or answers 412 or 304, in the order of RFC 9110, 13.2.2. */
export function respondWithJson(
  { body, etag }: Pick<Found, 'body' | 'etag'>,
  request: Pick<HttpRequest, 'headers' | 'method'>,
  response: HttpResponse,
): string | undefined {
  const { 'if-match': required, 'if-none-match': known } = request.headers;
  if (required !== undefined && !matchesIfMatch(required, etag)) {
    const message = 'If-Match does not name the current ETag.';
    throw new BreakwaterException(HttpStatus.PRECONDITION_FAILED, 'precondition-failed', message);
  }
  response.header('etag', etag);
  if (known !== undefined && matchesIfNoneMatch(known, etag)) {
    response.status(HttpStatus.NOT_MODIFIED);
    // For a HEAD, Fastify measures the body and drops it. Given none, it would state a length of 0.
    if (request.method !== 'HEAD') return undefined;
  }
  response.header('content-type', 'application/json; charset=utf-8');
  return body;
}

/**
 * For a route inside other interceptors, which expect a value. They may send other bytes than the
 * ones that the ETag stands for, so there is none, and no 304.
 */
export function respondWithValue(
  route: CachedRoute,
  key: string,
  answer: Answer,
  now: number,
  _request: HttpRequest,
  response: HttpResponse,
): unknown {
  return route.cache.decode(announce(route, key, answer, now, response));
}

function announce(
  route: CachedRoute,
  key: string,
  answer: Answer,
  now: number,
  response: HttpResponse,
): Found {
  response.header('cache-status', describeAnswer(answer, now));
  response.header('cache-control', route.cacheControl);
  if (answer.kind === 'absent') throw route.cache.settings.notFound(key);
  return answer;
}
