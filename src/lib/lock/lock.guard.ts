// `@Locked()` lets one caller at a time run a handler for a key, across all instances:
//
//     guard        takes the key's lock in Redis. If another caller has it, waits, and then answers 409
//     handler      runs, while the lock is renewed. If the lock is lost, its `AbortSignal` aborts
//     interceptor  releases the lock, whether the handler returned or threw
//
// This file ties the lock to a handler. To see how the lock itself works, read on in this order:
//
//     locks.ts       taking a lock, waiting for it, and what happens without Redis
//     hold.ts        keeping it while the work runs: renewal, expiry, release
//     redis-lock.ts  the key in Redis, with a random token that only its holder knows
import type { ServerResponse } from 'node:http';
import { finished } from 'node:stream';
import {
  type CallHandler,
  type CanActivate,
  type ExecutionContext,
  HttpStatus,
  Inject,
  Injectable,
  type NestInterceptor,
  Optional,
} from '@nestjs/common';
import { lastValueFrom, Observable, of, takeWhile } from 'rxjs';
import { type Call, callOf, refusalFor } from '../nest/outside-http.js';
import { imported } from '../nest/wiring.js';
import { announceRetry, BreakwaterException } from '../support/breakwater.exception.js';
import { Switches } from '../support/defences.js';
import type { HttpRequest, HttpResponse } from '../support/http.js';
import { type Hold, lockLost, whileHolding } from './hold.js';
import { LOCKED, type LockedMetadata } from './lock.options.js';
import { Locks } from './locks.js';

const MAX_KEY_LENGTH = 512;

/** Express's response is Node's own; Fastify keeps Node's in `raw`. */
type NodeResponse = HttpResponse & ServerResponse & { raw?: ServerResponse };

/**
 * What the guard passes to the interceptor. The code that changes `stage` from `acquired` must
 * release the lock.
 */
interface PendingHold {
  name: string;
  hold: Hold;
  stage: 'acquired' | 'handling' | 'abandoned';
}

const handovers = new WeakMap<HttpRequest, PendingHold>();
/** By call, then by handler: all the handlers of one event get the same arguments. */
const signalsOfCalls = new WeakMap<object, Map<object, AbortSignal>>();

/** Takes an HTTP route's lock. `LockInterceptor` releases it. */
@Injectable()
export class LockGuard implements CanActivate {
  constructor(
    @Optional() @Inject(Locks) private readonly locks?: Locks,
    @Optional() @Inject(Switches) breakwater?: Switches,
  ) {
    // With BreakwaterModule, `GuardChecks` looks for LockModule instead, and names the handler.
    if (!breakwater) imported(locks, '@Locked()', 'LockModule');
  }

  async canActivate(context: ExecutionContext): Promise<boolean> {
    if (context.getType() !== 'http') return true;
    const locks = imported(this.locks, '@Locked()', 'LockModule');
    const [request, response] = context.getArgs<[HttpRequest, NodeResponse]>();
    const hold = await acquire(locks, context).catch((error: unknown) =>
      Promise.reject(announceRetry(error, response)),
    );
    const handover: PendingHold = { name: metadataOf(context).name, hold, stage: 'acquired' };
    handovers.set(request, handover);

    // If an outer interceptor refuses the request, ours never runs, so we release the lock when the
    // response ends. The response also ends when the client disconnects. The stage check keeps that
    // from releasing the lock of a running handler.
    finished(response.raw ?? response, () => {
      if (handover.stage !== 'acquired') return;
      handover.stage = 'abandoned';
      void hold.release();
    });
    return true;
  }
}

/** Keeps the lock until the pipes and the handler have ended, and then releases it. */
@Injectable()
export class LockInterceptor implements NestInterceptor {
  constructor(@Optional() @Inject(Locks) private readonly locks?: Locks) {}

  intercept(
    context: ExecutionContext,
    next: CallHandler,
  ): Observable<unknown> | Promise<Observable<unknown>> {
    if (context.getType() === 'http') return runRequest(context, next);
    const call = callOf(context);
    // Any other kind of handler takes no lock. `GuardChecks` has warned of that at boot.
    if (!call) return next.handle();
    return runCall(imported(this.locks, '@Locked()', 'LockModule'), call, context, next);
  }
}

/** Runs an HTTP route under the lock that `LockGuard` took. */
async function runRequest(
  context: ExecutionContext,
  next: CallHandler,
): Promise<Observable<unknown>> {
  const [request, response] = context.getArgs<[HttpRequest, HttpResponse]>();
  const handover = handovers.get(request)!;
  try {
    // The client disconnected during an outer interceptor, or that interceptor is retrying.
    if (handover.stage !== 'acquired') throw lockLost(handover.name, 'abandoned');
    handover.stage = 'handling';
    // RxJS's `finalize()` would release too early: it also fires when an outer timeout
    // unsubscribes from a handler that is still running.
    const result = await whileHolding(handover.hold, (signal) => {
      signal.throwIfAborted();
      return lastValueFrom<unknown, undefined>(next.handle(), { defaultValue: undefined });
    });
    return of(result);
  } catch (error) {
    throw announceRetry(error, response);
  }
}

/**
 * Runs a resolver or a message handler under its lock. The guard cannot take this lock: a call has
 * no response, so if it were refused later, nothing would tell us to release the lock.
 */
function runCall(
  locks: Locks,
  call: Call,
  context: ExecutionContext,
  next: CallHandler,
): Observable<unknown> {
  return new Observable((caller) => {
    const handle = async (signal: AbortSignal): Promise<void> => {
      try {
        signal.throwIfAborted();
        rememberSignal(context, signal);
        // A caller that unsubscribes does not stop the handler, so the lock is kept until the
        // handler emits its next value. A handler that returns a promise keeps it until it ends.
        await next
          .handle()
          .pipe(takeWhile(() => !caller.closed))
          .forEach((value) => caller.next(value));
      } catch (error) {
        throw signal.aborted && error === signal.reason ? refusalFor(context, error) : error;
      }
    };
    acquire(locks, context, call)
      .then(
        (hold) => whileHolding(hold, handle),
        (error: unknown) => Promise.reject(refusalFor(context, error)),
      )
      .then(
        () => caller.complete(),
        (error: unknown) => caller.error(error),
      );
  });
}

async function acquire(locks: Locks, context: ExecutionContext, call?: Call): Promise<Hold> {
  const { name, withoutRedis, key, parseKey } = metadataOf(context);
  const lock = locks.named(name, '@Locked()');
  const given = call ? keyOfCall(key, call, context) : keyOfRequest(key, context);
  const text = typeof given === 'number' || typeof given === 'bigint' ? String(given) : given;
  // An object is refused: as text, all objects would be the same key.
  const parsed = typeof text === 'string' && (parseKey ? parseKey(text) : text);
  if (!parsed || parsed.length > MAX_KEY_LENGTH) {
    const message = `The ${name} lock needs a key of 1 to ${MAX_KEY_LENGTH} characters.`;
    throw new BreakwaterException(HttpStatus.BAD_REQUEST, 'invalid-key', message);
  }
  return locks.acquire({ ...lock, withoutRedis: withoutRedis ?? lock.withoutRedis }, parsed);
}

function metadataOf(context: ExecutionContext): LockedMetadata {
  return Reflect.getMetadata(LOCKED, context.getHandler());
}

function keyOfRequest(key: LockedMetadata['key'], context: ExecutionContext): unknown {
  const request = context.getArgByIndex<HttpRequest>(0);
  return typeof key === 'function' ? key(request, context) : request.params[key ?? 'id'];
}

function keyOfCall(
  key: LockedMetadata['key'],
  { input }: Call,
  context: ExecutionContext,
): unknown {
  if (typeof key === 'function') return key(input, context);
  if (key === undefined && typeof input !== 'object') return input;
  return (key ?? 'id').split('.').reduce(fieldOf, input);
}

function fieldOf(value: unknown, name: string): unknown {
  return typeof value === 'object' && value !== null ? Reflect.get(value, name) : undefined;
}

/** The signal of the lock under which the handler is running. */
export function signalOf(context: ExecutionContext): AbortSignal | undefined {
  return context.getType() === 'http'
    ? handovers.get(context.getArgByIndex<HttpRequest>(0))?.hold.signal
    : signalsOfCalls.get(identityOf(context))?.get(context.getHandler());
}

function rememberSignal(context: ExecutionContext, signal: AbortSignal): void {
  const identity = identityOf(context);
  const byHandler = signalsOfCalls.get(identity) ?? new Map<object, AbortSignal>();
  signalsOfCalls.set(identity, byHandler.set(context.getHandler(), signal));
}

/** GraphQL's `info`, or the transport's context. Every call gets a new one, so it identifies the call. */
function identityOf(context: ExecutionContext): object {
  const args = context.getArgs<unknown[]>();
  return args.findLast((arg): arg is object => typeof arg === 'object' && arg !== null) ?? args;
}
