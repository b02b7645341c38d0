import { Logger } from '@nestjs/common';
import type { FastifyInstance, onResponseHookHandler } from 'fastify';

const logger = new Logger('Write');

const logWrite: onResponseHookHandler = (request, reply, done) => {
  if (reply.statusCode < 400) {
    logger.log(`${request.method} ${request.url.split('?')[0]}`, {
      status: reply.statusCode,
      durationMs: Math.round(reply.elapsedTime),
      requestId: request.id,
    });
  }
  done();
};

/** One line for each write that succeeded. The hook is per route, so reads pay nothing for it. */
export function logWrites(fastify: FastifyInstance): void {
  fastify.addHook('onRoute', (route) => {
    if ([route.method].flat().some((method) => method === 'GET' || method === 'HEAD')) return;
    route.onResponse = [route.onResponse ?? [], logWrite].flat();
  });
}
