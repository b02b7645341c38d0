import { HttpException, HttpStatus } from '@nestjs/common';
import type { FastifyInstance, FastifyReply } from 'fastify';
import { sendProblem } from './problem.filter.js';

/** Answers 405 if the path has routes for other methods, else 404. It does not wait for a body. */
export function refuseUnknownRoute(fastify: FastifyInstance, reply: FastifyReply): void {
  const { method, url } = reply.request;
  const allowed = fastify.supportedMethods
    .filter((other) => fastify.findRoute({ method: other, url }))
    .sort()
    .join(', ');
  if (!allowed) {
    return sendProblem(reply, new HttpException(`Cannot ${method} ${url}`, HttpStatus.NOT_FOUND));
  }
  const detail = `This path does not take ${method}. It takes ${allowed}.`;
  reply.header('allow', allowed);
  sendProblem(reply, new HttpException(detail, HttpStatus.METHOD_NOT_ALLOWED));
}
