import type { Socket } from 'node:net';
import { HttpException, HttpStatus } from '@nestjs/common';
import type { FastifyAdapter } from '@nestjs/platform-fastify';
import type { FastifyError, FastifyReply, FastifyRequest } from 'fastify';
import type { Config } from '../config/index.js';
import { logWrites } from '../logging/write-log.js';
import { setCacheControl } from './cache-control.js';
import { Cors } from './cors.js';
import { acceptJsonBodies, DEFAULT_BODY_LIMIT_BYTES } from './json-body.js';
import { enforceLimits } from './limits/limits.js';
import type { Refusals } from './limits/refusals.js';
import { sendProblem } from './problem.filter.js';
import { problem, PROBLEM_MEDIA_TYPE, type Problem } from './problem.js';
import { REQUEST_ID_HEADER, requestIdOf } from './request-id.js';
import { TextAdapter } from './text-adapter.js';
import { refuseUnknownRoute } from './unknown-routes.js';

/** Node's own limit for a request's line and headers together. */
const MAX_HEAD_BYTES = 16_384;
const TIMEOUT_CHECK_MS = 500;

export function createHttpAdapter(
  { trustedProxies, http: limits, corsOrigins, cacheControl }: Config,
  refusals: Refusals,
): FastifyAdapter {
  const { timeoutMs } = limits;
  const cors = new Cors(corsOrigins);
  const adapter = new TextAdapter({
    trustProxy: trustedProxies.length > 0 && trustedProxies,
    bodyLimit: DEFAULT_BODY_LIMIT_BYTES,
    requestTimeout: timeoutMs,
    // By default Node allows 60 s whatever `requestTimeout` says, and looks only every 30 s.
    http: {
      requestTimeout: timeoutMs,
      headersTimeout: timeoutMs,
      connectionsCheckingInterval: TIMEOUT_CHECK_MS,
    },
    genReqId: requestIdOf,
    // An id of any length reaches its parser, which says what is wrong with it.
    routerOptions: { ignoreTrailingSlash: true, maxParamLength: MAX_HEAD_BYTES },
    // A request that arrives on an open connection while the server closes is still answered.
    return503OnClosing: false,
    // Express-style middleware costs every request a hook, and the service has none.
    skipMiddie: true,
    frameworkErrors: (error: FastifyError, request: FastifyRequest, reply: FastifyReply) => {
      cors.setHeaders(request, reply);
      if (cors.isPreflight(request)) return cors.answerPreflight(reply);
      sendProblem(reply, new HttpException(error.message, HttpStatus.BAD_REQUEST));
    },
    clientErrorHandler: ({ code }: { code: string }, socket: Socket) => {
      if (code === 'ERR_HTTP_REQUEST_TIMEOUT') refusals.count('slow-request');
      refuseUnreadable(socket, whyUnreadable(code, timeoutMs), cors.unreadableHeaders);
    },
  });

  const fastify = adapter.getInstance();
  const admit = enforceLimits(fastify, limits, refusals);
  const answerWithoutRoute = (request: FastifyRequest, reply: FastifyReply): void =>
    cors.isPreflight(request) ? cors.answerPreflight(reply) : refuseUnknownRoute(fastify, reply);
  // One hook for all of these, since every hook costs every request.
  fastify.addHook('onRequest', (request, reply, done) => {
    reply.header(REQUEST_ID_HEADER, request.id);
    cors.setHeaders(request, reply);
    admit(request, reply, request.is404 ? () => answerWithoutRoute(request, reply) : done);
  });
  setCacheControl(fastify, cacheControl);
  acceptJsonBodies(fastify);
  logWrites(fastify);
  return adapter;
}

function whyUnreadable(code: string, timeoutMs: number): Problem {
  switch (code) {
    case 'HPE_HEADER_OVERFLOW':
      return problem(431, `The URL and headers are larger than ${MAX_HEAD_BYTES} bytes.`);
    case 'ERR_HTTP_REQUEST_TIMEOUT':
      return problem(408, `The request did not arrive within ${timeoutMs} ms.`);
    default:
      return problem(400, 'The request is not valid HTTP.');
  }
}

/** Node could not read a request, so there is no reply object, only the socket. */
function refuseUnreadable(socket: Socket, body: Problem, headers: Record<string, string>): void {
  const json = JSON.stringify(body);
  const head = [
    `HTTP/1.1 ${body.status} ${body.title}`,
    `Content-Type: ${PROBLEM_MEDIA_TYPE}`,
    `Content-Length: ${json.length}`,
    'Connection: close',
    ...Object.entries(headers).map(([name, value]) => `${name}: ${value}`),
  ];
  if (socket.writable) socket.write(`${head.join('\r\n')}\r\n\r\n${json}`);
  socket.destroy();
}
