import type { ExecutionContext } from '@nestjs/common';
import type { HttpRequest } from '../support/http.js';
import type { Hold } from './hold.js';
import type { Lock, LockPolicy } from './lock.options.js';
import type { Locks } from './locks.js';

export const LOCKED = Symbol('Locked');

type Key = string | number | bigint | undefined;
// Typed as a method, so that the function may ask for Express's or Fastify's own request type.
type KeyFunction<Input> = { from(input: Input, execution: ExecutionContext): Key }['from'];

/** `Input` is the HTTP request, a resolver's arguments, or a message's payload. */
export interface LockedOptions<Input = HttpRequest> extends Pick<LockPolicy, 'withoutRedis'> {
  /**
   * The name of a path parameter, of a resolver's argument or of a payload's field, or a function.
   * An argument or a field may be given as a path, such as `input.id`. Default `id`.
   */
  key?: string | KeyFunction<Input>;
  /**
   * Normalises the key, and throws a 400 for a malformed one. The lock is taken before pipes run.
   * The spellings of a whole number or of a UUID share one lock without it.
   */
  parseKey?: (raw: string) => string;
}

/** What `@Locked()` stores on a handler. */
export type LockedRoute = LockedOptions<unknown> & { name: string };

export function policyOf({ name, withoutRedis }: LockedRoute, locks: Locks): Lock {
  const lock = locks.named(name, '@Locked()');
  return { ...lock, withoutRedis: withoutRedis ?? lock.withoutRedis };
}

/**
 * What the guard passes to the interceptor. The code that changes `stage` from `acquired` must
 * release the lock.
 */
export interface Handover {
  name: string;
  hold: Hold;
  stage: 'acquired' | 'handling' | 'abandoned';
}

export const handovers = new WeakMap<HttpRequest, Handover>();
