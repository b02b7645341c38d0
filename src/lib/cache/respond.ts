import { HttpStatus } from '@nestjs/common';
import type { HttpRequest, HttpResponse } from '../support/http.js';
import type { Answer } from './answer.js';
import { describeAnswer } from './cache-status.js';
import type { CachedRoute } from './cached-routes.js';
import { matchesIfNoneMatch } from './etag.js';

/** Sets the status and headers of an answer and gives its body. Throws the 404 of an absent key. */
export function respond(
  route: CachedRoute,
  key: string,
  answer: Answer,
  now: number,
  request: HttpRequest,
  response: HttpResponse,
): string | undefined {
  response.header('cache-status', describeAnswer(answer, now));
  response.header('cache-control', route.cacheControl);
  if (answer.kind === 'absent') throw route.cache.settings.notFound(key);

  response.header('etag', answer.etag);
  const known = request.headers['if-none-match'];
  if (known !== undefined && matchesIfNoneMatch(known, answer.etag)) {
    response.status(HttpStatus.NOT_MODIFIED);
    return undefined;
  }
  response.header('content-type', 'application/json; charset=utf-8');
  return answer.body;
}
