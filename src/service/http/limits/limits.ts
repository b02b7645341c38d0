import type { Socket } from 'node:net';
import { context } from '@opentelemetry/api';
import type { FastifyInstance, FastifyReply, FastifyRequest } from 'fastify';
import type { Config } from '../../config/index.js';
import { problemSender } from '../problem.filter.js';
import { overloaded } from '../problem.js';
import { Backlog } from './backlog.js';
import { Pipelines } from './pipelines.js';
import type { Refusals } from './refusals.js';
import { SlowReaders } from './slow-readers.js';
import { hangUpIfBodyStaysUnread } from './unread-body.js';

/** A failed probe would take a busy instance out of service, and overload the others. */
export const NEVER_SHED = new Set(['/health/live', '/health/ready', '/metrics']);
/** Made once, because its stack trace and its JSON would cost more than the rest of a refusal. */
const refuse = problemSender(overloaded('This instance gets more requests than it can serve.'));

type Admit = (request: FastifyRequest, reply: FastifyReply, proceed: () => void) => void;

/** Bounds what clients can make this process hold or do. Every request must pass what it returns. */
export function enforceLimits(
  fastify: FastifyInstance,
  limits: Config['http'],
  refusals: Refusals,
): Admit {
  const backlog = new Backlog(limits.maxLagMs || Infinity);
  const pipelines = new Pipelines(limits.maxConnections, refusals);
  const slowReaders = new SlowReaders(limits, refusals);

  fastify.server.maxConnections = limits.maxConnections;
  fastify.server.on('drop', () => refusals.count('connections'));
  fastify.server.on('connection', (socket: Socket) => slowReaders.watch(socket));

  function admit(request: FastifyRequest, reply: FastifyReply, proceed: () => void): void {
    hangUpIfBodyStaysUnread(request.raw, reply.raw);
    if (backlog.mayStartNow() || isNeverShed(request)) return proceed();
    // The backlog starts it from another request's async context, whose trace it must not join.
    backlog.add(context.bind(context.active(), proceed), () => {
      refusals.count('lag');
      refuse(reply);
    });
  }

  fastify.addHook('onClose', (_fastify, done) => {
    slowReaders.stop();
    done();
  });

  return (request, reply, proceed) => {
    // A response gets the socket when the answers before it on the connection have been sent.
    if (reply.raw.socket) admit(request, reply, proceed);
    else pipelines.enqueue(reply.raw, () => admit(request, reply, proceed));
  };
}

/** A preflight costs no more than its refusal, which would hide the 503 and Retry-After from the page. */
function isNeverShed({ method, routeOptions }: FastifyRequest): boolean {
  return method === 'OPTIONS' || NEVER_SHED.has(routeOptions.url ?? '');
}
