import type { HttpRequest, KeySource } from '../../support/http.js';
import type { Hold } from '../../lock/hold.js';
import type { LockPolicy } from '../../lock/lock.options.js';

export const LOCKED = Symbol('Locked');

export interface LockedOptions extends Pick<LockPolicy, 'withoutRedis'> {
  /** A path parameter's name, or a function of the request. Default `id`. */
  key?: KeySource;
  /**
   * Gives every spelling of a key one form, and throws a 400 for a malformed one. Guards run
   * before pipes, so without it `7` and `007` are two locks.
   */
  parseKey?: (raw: string) => string;
}

/** What `@Locked()` stores on a handler. */
export type LockedRoute = LockedOptions & { name: string };

/** What the guard leaves for the interceptor. Whoever moves it on from `acquired` releases it. */
export interface Handover {
  name: string;
  hold: Hold;
  stage: 'acquired' | 'handling' | 'abandoned';
}

export const handovers = new WeakMap<HttpRequest, Handover>();
