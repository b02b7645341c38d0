import type { CallHandler, ExecutionContext } from '@nestjs/common';
import { Observable, takeWhile } from 'rxjs';
import { type Hold, whileHolding } from './hold.js';
import type { Locks } from './locks.js';
import type { Call } from '../nest/calls/call.js';
import { refusalFor } from '../nest/calls/refusals.js';
import { keyOfCall } from './lock-key.js';
import { LOCKED, type LockedRoute, policyOf } from './locked-route.js';

/** By call, then by handler: all the handlers of one event get the same arguments. */
const signals = new WeakMap<object, Map<object, AbortSignal>>();

/**
 * Runs a resolver or a message handler under its lock. For HTTP, a guard takes the lock. That would
 * not work here: if a later guard refused the call, nothing would tell us to release the lock.
 */
export function lockedCall(
  locks: Locks,
  call: Call,
  execution: ExecutionContext,
  next: CallHandler,
): Observable<unknown> {
  return new Observable((caller) => {
    const handle = async (signal: AbortSignal): Promise<void> => {
      try {
        signal.throwIfAborted();
        rememberSignal(execution, signal);
        // A caller that unsubscribes does not stop the handler, so the lock is kept until the
        // handler emits its next value. A handler that returns a promise keeps it until it ends.
        await next
          .handle()
          .pipe(takeWhile(() => !caller.closed))
          .forEach((value) => caller.next(value));
      } catch (error) {
        throw signal.aborted && error === signal.reason ? refusalFor(execution, error) : error;
      }
    };
    acquire(locks, call, execution)
      .then((hold) => whileHolding(hold, handle))
      .then(
        () => caller.complete(),
        (error: unknown) => caller.error(error),
      );
  });
}

export function signalOfCall(execution: ExecutionContext): AbortSignal | undefined {
  return signals.get(identityOf(execution))?.get(execution.getHandler());
}

async function acquire(locks: Locks, call: Call, execution: ExecutionContext): Promise<Hold> {
  const route: LockedRoute = Reflect.getMetadata(LOCKED, execution.getHandler());
  try {
    return await locks.acquire(policyOf(route, locks), keyOfCall(route, call, execution));
  } catch (error) {
    throw refusalFor(execution, error);
  }
}

function rememberSignal(execution: ExecutionContext, signal: AbortSignal): void {
  const identity = identityOf(execution);
  const byHandler = signals.get(identity) ?? new Map<object, AbortSignal>();
  signals.set(identity, byHandler.set(execution.getHandler(), signal));
}

/** GraphQL's `info`, or the transport's context. Each is made anew for every call. */
function identityOf(execution: ExecutionContext): object {
  const args = execution.getArgs<unknown[]>();
  return args.findLast((arg): arg is object => typeof arg === 'object' && arg !== null) ?? args;
}
