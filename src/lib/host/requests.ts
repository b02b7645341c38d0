import type { IncomingMessage, ServerResponse } from 'node:http';
import { Injectable } from '@nestjs/common';
import { ownStorage } from '../support/ambient.js';
import { Clock } from '../support/clock.js';

/** One HTTP request to the app, from before its first middleware until its response has ended. */
export interface HostRequest {
  /**
   * Whether the calling code serves a GET, a HEAD or a GraphQL query. Any other code may save what
   * it reads.
   */
  readonly onlyReads: boolean;
  /** By `Clock`. Whatever the request has read from the database, it read after this time. */
  readonly beganAt: number;
  /** Whether it has been heard to send a statement. */
  hasQueried: boolean;
}

interface RequestContext {
  request: HostRequest;
  response: ServerResponse;
  /** Set inside a GraphQL resolver. */
  isQuery?: boolean;
}

/** The requests that an app is serving without a context, and when the first of them began. */
interface Unfollowed {
  count: number;
  since: number;
}

/** What we use of Nest's HTTP adapter. */
interface HttpAdapter {
  getType(): string;
  getInstance<Server>(): Server;
}

interface Express {
  handle(message: IncomingMessage, response: ServerResponse, done?: unknown): void;
}

type OnRequestHook = (
  request: { raw: IncomingMessage },
  reply: { raw: ServerResponse },
  done: () => void,
) => void;

interface Fastify {
  addHook(name: 'onRequest', hook: OnRequestHook): void;
  after(callback: () => void): void;
  [internal: symbol]: { onRequest?: OnRequestHook[] };
}

/** How long a handler whose client has left keeps its context, at least. */
const HANDLER_GOES_ON_MS = 60_000;

const contexts = ownStorage<RequestContext>();
let openRequests = 0;
/** Those of the app that last began to follow its requests. */
let unfollowed: Unfollowed | undefined;

class FollowedRequest implements HostRequest {
  hasQueried = false;

  constructor(
    private readonly isGet: boolean,
    readonly beganAt: number,
  ) {}

  get onlyReads(): boolean {
    const context = contexts.getStore();
    return (context?.request === this ? context.isQuery : undefined) ?? this.isGet;
  }
}

/** The request that the calling code serves. Nothing in a job, or in a message handler. */
export function currentRequest(): HostRequest | undefined {
  const context = contexts.getStore();
  // A timer or a connection that a request has started keeps its async context for good. A request
  // whose client has left is not over yet: its handler goes on until it has answered.
  return context && !context.response.writableEnded ? context.request : undefined;
}

/**
 * The time from which the calling code may have been reading rows for its request, if it serves
 * one. A request that arrived before `HostRequests.follow` counts too, though it has no context.
 */
export function requestBeganAt(): number | undefined {
  return currentRequest()?.beganAt ?? (unfollowed?.count ? unfollowed.since : undefined);
}

/** Runs a GraphQL resolver. Inside it, the kind of its operation decides `onlyReads`. */
export function inOperation<Result>(isQuery: boolean, resolve: () => Result): Result {
  const context = contexts.getStore();
  return context ? contexts.run({ ...context, isQuery }, resolve) : resolve();
}

/** Gives each HTTP request of the app an async context, for `currentRequest`. */
@Injectable()
export class HostRequests {
  private isNeeded = false;
  private readonly unfollowed: Unfollowed = { count: 0, since: 0 };
  private readonly countDown = (): number => this.unfollowed.count--;

  constructor(private readonly clock: Clock) {}

  /**
   * Requests get a context only from this call on. Before Node 24, a storage that is in use slows
   * down every promise in the process, and an app that only has loaders should not pay for that.
   */
  follow(): void {
    if (!this.isNeeded) unfollowed = this.unfollowed;
    this.isNeeded = true;
  }

  /** Call it before the routes are registered. */
  attachTo(adapter: HttpAdapter): void {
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
    if (!this.isNeeded) {
      if (this.unfollowed.count++ === 0) this.unfollowed.since = this.clock.now();
      response.on('close', this.countDown);
      return serve();
    }
    const isGet = message.method === 'GET' || message.method === 'HEAD';
    const context = { request: new FollowedRequest(isGet, this.clock.now()), response };
    if (!isGet) {
      // The body's events come in the context of the connection. A body parser that does not
      // restore its caller's context would go on from there.
      const emit = message.emit.bind(message) as (...event: unknown[]) => boolean;
      message.emit = (...event: unknown[]): boolean => contexts.run(context, emit, ...event);
    }
    openRequests++;
    response.on('close', noteClose);
    contexts.run(context, serve);
  }
}

function noteClose(this: ServerResponse): void {
  const end = (): void => {
    // Before Node 24, a storage that is enabled slows down every promise, those of jobs too.
    if (--openRequests === 0) contexts.disable();
  };
  if (this.writableEnded) end();
  else setTimeout(end, HANDLER_GOES_ON_MS).unref();
}

/**
 * Fastify runs hooks in the order in which they were added, and Nest adds the one that runs all
 * middleware before any module exists. There is no public way to go in front of it.
 */
function addFirstHook(fastify: Fastify, hook: OnRequestHook): void {
  fastify.addHook('onRequest', hook);
  fastify.after(() => {
    const key = Object.getOwnPropertySymbols(fastify).find(
      ({ description }) => description === 'fastify.hooks',
    );
    const hooks = key && fastify[key]!.onRequest;
    if (hooks?.includes(hook)) hooks.unshift(...hooks.splice(hooks.indexOf(hook), 1));
  });
}
