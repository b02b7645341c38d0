import type { IncomingMessage, ServerResponse } from 'node:http';
import { Injectable } from '@nestjs/common';
import type { AbstractHttpAdapter } from '@nestjs/core';
import { ownStorage } from '../support/ambient.js';
import { Clock } from '../support/clock.js';

/** One HTTP request to the app, from before its first middleware until its response has ended. */
export interface HostRequest {
  /** Whether it is a GET, a HEAD or a GraphQL query. Any other request may save what it reads. */
  onlyReads: boolean;
  /** By `Clock`. Whatever the request has read from the database, it read after this time. */
  readonly beganAt: number;
}

interface Exchange {
  request: HostRequest;
  response: ServerResponse;
}

interface Express {
  handle(message: IncomingMessage, response: ServerResponse, done?: unknown): void;
}

type Hook = (
  request: { raw: IncomingMessage },
  reply: { raw: ServerResponse },
  done: () => void,
) => void;

interface Fastify {
  addHook(name: 'onRequest', hook: Hook): void;
  after(callback: () => void): void;
  [internal: symbol]: { onRequest?: Hook[] };
}

const exchanges = ownStorage<Exchange>();

/** The request that the calling code serves. Nothing in a job, or in a message handler. */
export function currentRequest(): HostRequest | undefined {
  const exchange = exchanges.getStore();
  // A timer or a connection that a request has started keeps its async context for good. A request
  // whose client has left is not over yet: its handler goes on until it has answered.
  return exchange && !exchange.response.writableEnded ? exchange.request : undefined;
}

/** Gives each HTTP request of the app an async context, for `currentRequest`. */
@Injectable()
export class HostRequests {
  private isNeeded = false;

  constructor(private readonly clock: Clock) {}

  /**
   * Requests get a context only from this call on. Before Node 24, a storage that is in use slows
   * down every promise in the process, and an app that only has loaders should not pay for that.
   */
  follow(): void {
    this.isNeeded = true;
  }

  /** Call it before the routes are registered. */
  attachTo(adapter: AbstractHttpAdapter): void {
    if (adapter.getType() === 'fastify') {
      addFirstHook(adapter.getInstance<Fastify>(), (request, reply, done) =>
        this.enter(request.raw, reply.raw, done),
      );
    } else if (adapter.getType() === 'express') {
      // Every request enters Express through `handle`, whatever middleware it already has.
      const express = adapter.getInstance<Express>();
      const handle = express.handle.bind(express);
      express.handle = (message, response, done) =>
        this.enter(message, response, () => handle(message, response, done));
    }
  }

  private enter(message: IncomingMessage, response: ServerResponse, serve: () => void): void {
    if (!this.isNeeded) return serve();
    const onlyReads = message.method === 'GET' || message.method === 'HEAD';
    const exchange = { request: { onlyReads, beganAt: this.clock.now() }, response };
    if (!onlyReads) {
      // The body's events come in the context of the connection. A body parser that does not
      // restore its caller's context would go on from there.
      const emit = message.emit.bind(message) as (...event: unknown[]) => boolean;
      message.emit = (...event: unknown[]): boolean => exchanges.run(exchange, emit, ...event);
    }
    exchanges.run(exchange, serve);
  }
}

/**
 * Fastify runs hooks in the order in which they were added, and Nest adds the one that runs all
 * middleware before any module exists. There is no public way to go in front of it.
 */
function addFirstHook(fastify: Fastify, hook: Hook): void {
  fastify.addHook('onRequest', hook);
  fastify.after(() => {
    const key = Object.getOwnPropertySymbols(fastify).find(
      ({ description }) => description === 'fastify.hooks',
    );
    const hooks = key && fastify[key]!.onRequest;
    if (hooks?.includes(hook)) hooks.unshift(...hooks.splice(hooks.indexOf(hook), 1));
  });
}
