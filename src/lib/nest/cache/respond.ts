import { HttpStatus } from '@nestjs/common';
import type { HttpRequest, HttpResponse } from '../../support/http.js';
import type { Answer, Found } from '../../cache/copies/answer.js';
import { describeAnswer } from './cache-status.js';
import type { CachedRoute } from './cached-routes.js';
import { matchesIfNoneMatch } from './etag-conditions.js';

/** Sets the status and headers of an answer and gives its body. Throws the 404 of an absent key. */
export function respond(
  route: CachedRoute,
  key: string,
  answer: Answer,
  now: number,
  request: HttpRequest,
  response: HttpResponse,
): string | undefined {
  const found = announce(route, key, answer, now, response);
  response.header('etag', found.etag);
  const known = request.headers['if-none-match'];
  if (known !== undefined && matchesIfNoneMatch(known, found.etag)) {
    response.status(HttpStatus.NOT_MODIFIED);
    return undefined;
  }
  response.header('content-type', 'application/json; charset=utf-8');
  return found.body;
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
