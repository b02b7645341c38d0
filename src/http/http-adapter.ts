import type { Socket } from 'node:net';
import { HttpException, HttpStatus } from '@nestjs/common';
import { FastifyAdapter } from '@nestjs/platform-fastify';
import type { FastifyError, FastifyReply, FastifyRequest } from 'fastify';
import { logWrites } from '../logging/write-log.js';
import { acceptJsonBodies, DEFAULT_BODY_LIMIT_BYTES } from './json-body.js';
import { sendProblem } from './problem.filter.js';
import { problem, PROBLEM_MEDIA_TYPE } from './problem.js';
import { REQUEST_ID_HEADER, requestIdOf } from './request-id.js';

/** Node's own limit for a request's line and headers together. */
const MAX_HEAD_BYTES = 16_384;
const UPLOAD_TIMEOUT_MS = 30_000;

export function createHttpAdapter(trustedProxies: string[]): FastifyAdapter {
  const adapter = new FastifyAdapter({
    trustProxy: trustedProxies.length > 0 && trustedProxies,
    bodyLimit: DEFAULT_BODY_LIMIT_BYTES,
    requestTimeout: UPLOAD_TIMEOUT_MS,
    genReqId: requestIdOf,
    // An id of any length reaches its parser, which says what is wrong with it.
    routerOptions: { ignoreTrailingSlash: true, maxParamLength: MAX_HEAD_BYTES },
    // A request that arrives on an open connection while the server closes is still answered.
    return503OnClosing: false,
    // Express-style middleware costs every request a hook, and the service has none.
    skipMiddie: true,
    frameworkErrors: (error: FastifyError, _request: FastifyRequest, reply: FastifyReply) =>
      sendProblem(reply, new HttpException(error.message, HttpStatus.BAD_REQUEST)),
    clientErrorHandler: refuseUnreadable,
  });

  const fastify = adapter.getInstance();
  fastify.addHook('onRequest', (request, reply, done) => {
    reply.header(REQUEST_ID_HEADER, request.id);
    done();
  });
  acceptJsonBodies(fastify);
  logWrites(fastify);
  return adapter;
}

const UNREADABLE: Record<string, [status: number, detail: string]> = {
  HPE_HEADER_OVERFLOW: [431, `The URL and headers are larger than ${MAX_HEAD_BYTES} bytes.`],
  ERR_HTTP_REQUEST_TIMEOUT: [408, `The request did not arrive within ${UPLOAD_TIMEOUT_MS} ms.`],
};

/** Node could not read a request, so there is no reply object, only the socket. */
function refuseUnreadable(error: { code: string }, socket: Socket): void {
  const body = problem(...(UNREADABLE[error.code] ?? [400, 'The request is not valid HTTP.']));
  const json = JSON.stringify(body);
  const head = [
    `HTTP/1.1 ${body.status} ${body.title}`,
    `Content-Type: ${PROBLEM_MEDIA_TYPE}`,
    `Content-Length: ${json.length}`,
    'Connection: close',
  ];
  if (socket.writable) socket.write(`${head.join('\r\n')}\r\n\r\n${json}`);
  socket.destroy();
}
