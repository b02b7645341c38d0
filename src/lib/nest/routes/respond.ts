import { setImmediate } from 'node:timers/promises';
import { HttpStatus } from '@nestjs/common';
import type { Cache } from '../../caches/cache.js';
import type { Answer, Found } from '../../core/copies/copy.js';
import { BreakwaterException } from '../../support/breakwater.exception.js';
import type { HttpRequest, HttpResponse } from '../../support/http.js';
import {
  describeAnswer,
  explainAlteredEtag,
  matchesIfMatch,
  matchesIfNoneMatch,
} from './headers.js';

export const JSON_TYPE = 'application/json; charset=utf-8';

/** What a response needs to know of its route. */
export interface Route {
  /** The cache that the route names, or the route's own part of it. */
  cache: Cache;
  /** Each is missing if the route's own `@Header()` sets it. */
  cacheControl: string | undefined;
  contentType: string | undefined;
}

/** Sets the status and headers of an answer and gives its body. Throws the 404 of an absent key. */
export function respond(
  route: Route,
  key: string,
  answer: Answer,
  now: number,
  request: HttpRequest,
  response: HttpResponse,
): unknown {
  const found = announce(route, key, answer, now, response);
  if (!needsBody(found.etag, request, response)) return undefined;
  // Text, a number or a boolean is left to Nest, which does not send those as JSON.
  if (found.body[0] !== '{' && found.body[0] !== '[') return route.cache.decode(found);
  if (route.contentType) response.header('content-type', route.contentType);
  return found.body;
}

/** For a value that is right for this request only. It is sent as if the route had no cache. */
export function respondUncached(
  route: Route,
  key: string,
  value: unknown,
  response: HttpResponse,
): unknown {
  response.header('cache-status', 'breakwater; fwd=bypass; detail=origin');
  if (value === undefined || value === null) throw route.cache.settings.notFound(key);
  return value;
}

/** Gives the body for a GET or a HEAD, or answers 412 or 304, in the order of RFC 9110, 13.2.2. */
export function respondWithJson<Body extends string | Buffer = string>(
  { body, etag }: { body: Body; etag: string },
  request: Pick<HttpRequest, 'headers' | 'method'>,
  response: HttpResponse,
): Body | undefined {
  if (!needsBody(etag, request, response)) return undefined;
  response.header('content-type', JSON_TYPE);
  return body;
}

function needsBody(
  etag: string,
  request: Pick<HttpRequest, 'headers' | 'method'>,
  response: HttpResponse,
): boolean {
  const { 'if-match': required, 'if-none-match': known } = request.headers;
  if (required !== undefined && !matchesIfMatch(required, etag)) {
    const message = explainAlteredEtag(required) ?? 'If-Match does not name the current ETag.';
    throw new BreakwaterException(HttpStatus.PRECONDITION_FAILED, 'precondition-failed', message);
  }
  response.header('etag', etag);
  if (known !== undefined && matchesIfNoneMatch(known, etag)) {
    response.status(HttpStatus.NOT_MODIFIED);
    // For a HEAD request, Fastify measures the body and then drops it. Without a body, it would
    // send a Content-Length of 0.
    return request.method === 'HEAD';
  }
  return true;
}

/**
 * For a route inside other interceptors, which expect a value instead of JSON text. They may change
 * the body, so the response gets no ETag from us, and is never our 304.
 */
export function respondWithValue(
  route: Route,
  key: string,
  answer: Answer,
  now: number,
  _request: HttpRequest,
  response: HttpResponse,
): unknown {
  return route.cache.decode(announce(route, key, answer, now, response));
}

function announce(
  route: Route,
  key: string,
  answer: Answer,
  now: number,
  response: HttpResponse,
): Found {
  response.header('cache-status', describeAnswer(answer, now));
  if (route.cacheControl) response.header('cache-control', route.cacheControl);
  if (answer.kind === 'absent') throw route.cache.settings.notFound(key);
  return answer;
}

let turn: Promise<void> | undefined;

/**
 * Resolves once this turn of the event loop has read every socket that was ready. The responses
 * that wait here are then written together, which is cheaper than alternating reads and writes. A
 * single request is not delayed, because the turn ends right after it.
 */
export function endOfTurn(): Promise<void> {
  return (turn ??= setImmediate().then(() => (turn = undefined)));
}
