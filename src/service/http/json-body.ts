import { HttpException, HttpStatus } from '@nestjs/common';
import { errorCodes, type FastifyInstance, type FastifyRequest } from 'fastify';
import { ProblemException } from './problem.js';
import { RouteSettings } from './route-settings.js';

export const DEFAULT_BODY_LIMIT_BYTES = 256 * 1024;
const MAX_BODY_DEPTH = 8;
const JSON_MEDIA_TYPE = /^application\/(merge-patch\+)?json\s*(;|$)/i;

/** Lets one route take a larger body than `DEFAULT_BODY_LIMIT_BYTES`. */
export const BodyLimit = (bytes: number): MethodDecorator => RouteSettings({ bodyLimit: bytes });

/** Makes JSON the only kind of body that the server takes. */
export function acceptJsonBodies(fastify: FastifyInstance): void {
  fastify.removeAllContentTypeParsers();
  fastify.addContentTypeParser('*', { parseAs: 'buffer' }, (request, bytes, done) => {
    // Fastify answers with what a parser throws. Some clients name a type on a DELETE with no body.
    done(null, bytes.length === 0 ? undefined : parseJson(request, bytes as Buffer));
  });
  fastify.addHook('onRoute', (route) => {
    route.bodyLimit ??= (route.config as { bodyLimit?: number } | undefined)?.bodyLimit;
  });
}

/** Fastify refuses some bodies before any parser runs, and does not say what it would take. */
export function explainBodyError(error: unknown, request: FastifyRequest): unknown {
  if (error === request.raw.errored) return malformed('The connection ended before the body did.');
  const cause = error instanceof HttpException ? error.cause : undefined;
  if (cause instanceof errorCodes.FST_ERR_CTP_INVALID_MEDIA_TYPE) return notJson(request);
  if (!(cause instanceof errorCodes.FST_ERR_CTP_BODY_TOO_LARGE)) return error;
  const detail = `The body is larger than this route's limit of ${request.routeOptions.bodyLimit} bytes.`;
  return new ProblemException(HttpStatus.PAYLOAD_TOO_LARGE, 'body-too-large', detail);
}

/** It drops a byte-order mark, and refuses other encodings where guessing would garble a name. */
const utf8 = new TextDecoder('utf-8', { fatal: true });

function parseJson(request: FastifyRequest, bytes: Buffer): unknown {
  const { headers } = request;
  if (!JSON_MEDIA_TYPE.test(headers['content-type'] ?? '')) throw notJson(request);
  if ((headers['content-encoding'] ?? 'identity') !== 'identity') {
    throw unsupported('Content-Encoding is not supported. Send the JSON uncompressed.');
  }
  if (isTooDeep(bytes)) throw malformed(`The body is nested deeper than ${MAX_BODY_DEPTH} levels.`);
  try {
    return JSON.parse(utf8.decode(bytes));
  } catch (error) {
    throw error instanceof SyntaxError
      ? malformed(`The body is not valid JSON: ${error.message}`)
      : malformed('The body is not valid UTF-8. Save or send it as UTF-8.');
  }
}

const [QUOTE, BACKSLASH, OPEN_LIST, CLOSE_LIST, OPEN_OBJECT, CLOSE_OBJECT] = Buffer.from('"\\[]{}');

/** Asked before parsing, since building a million nested lists would stall every other request. */
function isTooDeep(bytes: Buffer): boolean {
  let depth = 0;
  let inString = false;
  for (let at = 0; at < bytes.length && depth <= MAX_BODY_DEPTH; at++) {
    const byte = bytes[at];
    if (byte === QUOTE) inString = !inString;
    else if (inString) at += byte === BACKSLASH ? 1 : 0;
    else if (byte === OPEN_LIST || byte === OPEN_OBJECT) depth++;
    else if (byte === CLOSE_LIST || byte === CLOSE_OBJECT) depth--;
  }
  return depth > MAX_BODY_DEPTH;
}

function notJson({ headers }: FastifyRequest): ProblemException {
  const type = headers['content-type'] || 'missing';
  return unsupported(`Content-Type is ${type}. Send JSON, with "Content-Type: application/json".`);
}

function unsupported(detail: string): ProblemException {
  return new ProblemException(HttpStatus.UNSUPPORTED_MEDIA_TYPE, 'unsupported-media-type', detail);
}

function malformed(detail: string): ProblemException {
  return new ProblemException(HttpStatus.BAD_REQUEST, 'malformed-body', detail);
}
