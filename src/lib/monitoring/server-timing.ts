import type { OutgoingHttpHeader, ServerResponse } from 'node:http';
import type { AbstractHttpAdapter } from '@nestjs/core';
import { Durations, requestDurations } from '../support/tracing/durations.js';

const HEADER = 'server-timing';

export interface ServerTimingOptions {
  /**
   * Tells every client how long each step of its request took, in `Server-Timing`. Default false.
   */
  serverTiming?: boolean;
}

type Header = OutgoingHttpHeader | undefined;

interface FastifyReply {
  elapsedTime?: number;
  /** What early versions of Fastify 4 have in place of `elapsedTime`. */
  getResponseTime(): number;
  getHeader(name: string): Header;
  header(name: string, value: string): unknown;
}

type Hook = (request: object, reply: FastifyReply, done: () => void) => void;
type SendHook = (request: object, reply: FastifyReply, body: unknown, done: () => void) => void;

interface Fastify {
  addHook(name: 'onRequest' | 'onResponse', hook: Hook): void;
  addHook(name: 'onSend', hook: SendHook): void;
}

/** Gives every response the header. Call it before the routes are registered. */
export function addServerTiming(adapter: AbstractHttpAdapter): void {
  // We do not use Nest's middleware, because the fast path cannot run it.
  if (adapter.getType() === 'fastify') addToFastify(adapter.getInstance<Fastify>());
  else adapter.use(timeExpressRequest);
}

function addToFastify(fastify: Fastify): void {
  const byRequest = new WeakMap<object, Durations>();
  fastify.addHook('onRequest', (request, _reply, done) => {
    const durations = new Durations();
    byRequest.set(request, durations);
    requestDurations.run(durations, done);
  });
  // A request that an earlier hook refused has no steps, but it still gets a total time.
  fastify.addHook('onSend', (request, reply, _body, done) => {
    const totalMs = reply.elapsedTime ?? reply.getResponseTime();
    reply.header(HEADER, describe(byRequest.get(request), totalMs, reply.getHeader(HEADER)));
    done();
  });
  // Fastify measures `elapsedTime` only if there is such a hook.
  fastify.addHook('onResponse', (_request, _reply, done) => done());
}

/**
 * Express has no hook that runs just before the headers are sent. Every response calls `writeHead`,
 * so we wrap that.
 */
function timeExpressRequest(_request: unknown, response: ServerResponse, next: () => void): void {
  const durations = new Durations();
  const began = performance.now();
  const writeHead = response.writeHead.bind(response) as (...args: unknown[]) => ServerResponse;
  response.writeHead = (...args: unknown[]): ServerResponse => {
    const value = describe(durations, performance.now() - began, response.getHeader(HEADER));
    response.setHeader(HEADER, value);
    return writeHead(...args);
  };
  requestDurations.run(durations, next);
}

/** The header's value. Anything that the host has already put into the header comes first. */
function describe(durations: Durations | undefined, totalMs: number, earlier: Header): string {
  const steps = [...(durations?.list(performance.now()) ?? []), ['total', totalMs] as const];
  const ours = steps.map(([name, ms]) => `${name};dur=${ms.toFixed(2)}`);
  return [earlier ?? [], ours].flat().join(', ');
}
