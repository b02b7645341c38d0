import { AsyncResource } from 'node:async_hooks';
import { EventEmitter } from 'node:events';
import { isBorrowingUnheard } from '../../stores/database/unheard.js';
import { asSetUp, isInLoad, reportWait } from '../hearing.js';

export type Method<This = object> = (this: This, ...args: unknown[]) => unknown;
export type Callback = (...results: unknown[]) => unknown;

/** For each prototype, the names of the methods that are wrapped already. */
const wrapped = new WeakMap<object, Set<string>>();

/**
 * Replaces a method on the prototype that defines it, once. It is never put back, because another
 * tool may have wrapped ours since. A version of a package that lacks the method is left alone.
 */
export function wrap<This>(
  object: object | undefined,
  name: string,
  wrapper: (original: Method<This>) => Method<This>,
): void {
  let owner = object;
  while (owner && !Object.hasOwn(owner, name)) owner = Object.getPrototypeOf(owner);
  if (!owner || wrapped.get(owner)?.has(name)) return;
  wrapped.set(owner, (wrapped.get(owner) ?? new Set<string>()).add(name));
  Reflect.set(owner, name, wrapper(Reflect.get(owner, name)));
}

/**
 * A driver calls back in the async context of its socket, or of the code that has just released a
 * connection. A statement that the callback sends would then seem to belong to somebody else.
 * `AsyncResource.bind` does the same as this, but takes several microseconds on Node 20.
 */
export function inCallersContext(callback: Callback): Callback {
  const caller = new AsyncResource('Breakwater');
  return function (this: unknown, ...results) {
    return caller.runInAsyncScope(callback, this, ...results);
  };
}

export function answerAfter(wait: Promise<unknown> | undefined, answer: () => void): void {
  // Through `nextTick`, so that an error in the app's callback stays an uncaught exception.
  if (wait) void wait.then(() => process.nextTick(answer));
  else answer();
}

/**
 * Wraps the method by which a pool lends a connection, to a callback or as a promise. The wait
 * counts as part of the statement that needs the connection.
 */
export function hearPool(pool: object, name: string): void {
  if (pool instanceof EventEmitter && !Object.hasOwn(pool, 'emit')) hearNewConnections(pool);
  wrap(
    pool,
    name,
    (lend) =>
      function (...args) {
        if (isBorrowingUnheard()) return lend.apply(this, args);
        const done = args.at(-1) as Callback;
        if (!isInLoad()) {
          if (typeof done === 'function') args[args.length - 1] = inCallersContext(done);
          return lend.apply(this, args);
        }
        const wait = reportWait('running');
        const end = (error?: unknown): void => {
          wait.outcome = error ? 'failed' : 'succeeded';
          wait.error = error;
        };
        if (typeof done === 'function') {
          args[args.length - 1] = inCallersContext((error, ...rest) => {
            end(error);
            return done(error, ...rest);
          });
        }
        const lending = lend.apply(this, args) as { promise?: unknown } | undefined;
        // The pool of Knex gives an object that holds the promise.
        const lent = (lending?.promise ?? lending) as Partial<Promise<unknown>> | undefined;
        void lent?.then?.(() => end(), end);
        return lending;
      },
  );
}

/** An app sets a new connection up when mysql2 emits `connection`, or pg emits `connect`. */
function hearNewConnections(prototype: EventEmitter): void {
  const emit = Reflect.get(prototype, 'emit');
  prototype.emit = function (event, ...args) {
    if (event !== 'connection' && event !== 'connect') return emit.call(this, event, ...args);
    return asSetUp(() => emit.call(this, event, ...args));
  };
}
