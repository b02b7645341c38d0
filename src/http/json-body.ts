import { HttpException, HttpStatus } from '@nestjs/common';
import { RouteConfig } from '@nestjs/platform-fastify';
import type { FastifyInstance, FastifyRequest } from 'fastify';
import { ProblemException } from './problem.js';

export const DEFAULT_BODY_LIMIT_BYTES = 256 * 1024;
export const MAX_BODY_DEPTH = 8;

/** Lets one route take a larger body than `DEFAULT_BODY_LIMIT_BYTES`. */
export const BodyLimit = (bytes: number): MethodDecorator => RouteConfig({ bodyLimit: bytes });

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

/** Fastify refuses a large body itself, without saying what would fit. */
export function explainBodyError(error: unknown, request: FastifyRequest): unknown {
  if (!(error instanceof HttpException)) return error;
  if (error.getStatus() !== Number(HttpStatus.PAYLOAD_TOO_LARGE)) return error;
  const detail = `The body is larger than this route's limit of ${request.routeOptions.bodyLimit} bytes.`;
  return new ProblemException(HttpStatus.PAYLOAD_TOO_LARGE, 'body-too-large', detail);
}

/** It drops a byte-order mark, and refuses other encodings where guessing would garble a name. */
const utf8 = new TextDecoder('utf-8', { fatal: true });

function parseJson({ headers }: FastifyRequest, bytes: Buffer): unknown {
  const type = headers['content-type'] ?? 'missing';
  if (!/^application\/(merge-patch\+)?json\s*(;|$)/i.test(type)) {
    throw unsupported(`Content-Type is ${type}. Send JSON, with "Content-Type: application/json".`);
  }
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

function unsupported(detail: string): ProblemException {
  return new ProblemException(HttpStatus.UNSUPPORTED_MEDIA_TYPE, 'unsupported-media-type', detail);
}

function malformed(detail: string): ProblemException {
  return new ProblemException(HttpStatus.BAD_REQUEST, 'malformed-body', detail);
}
