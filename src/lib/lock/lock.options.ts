import type { ExecutionContext } from '@nestjs/common';
import type { HttpRequest } from '../support/http.js';

export const LOCK_OPTIONS = Symbol('LockOptions');

export interface LockPolicy {
  /**
   * How long the lock lasts after its holder has died. A live holder keeps renewing it. Default
   * 2000.
   */
  ttlMs?: number;
  /** How long to keep trying while someone else holds it; 0 tries once. Default 2000. */
  waitMs?: number;
  /**
   * After this long, renewal stops and the signal aborts. Use `Infinity` for a leader. Default
   * 10000.
   */
  maxHoldMs?: number;
  /**
   * What to do if Redis is unreachable or full: run without the lock, or answer 503. Default
   * `refuse`.
   */
  withoutRedis?: 'proceed' | 'refuse';
  /**
   * With `instance`, the lock keeps out only other instances. Overlapping calls on this instance
   * wait for it together and hold it together. Use it for work that already takes turns inside the
   * process. Default `call`.
   */
  holder?: 'call' | 'instance';
}

export interface LockOptions {
  /** The locks that `@Locked()` and `withLock()` may name. */
  locks: Record<string, LockPolicy>;
}

export type NamedLockPolicy = LockPolicy & { name: string };
/** A policy with its defaults filled in. */
export type Lock = Required<NamedLockPolicy>;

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

/** The key of the metadata that `@Locked()` stores on a handler. */
export const LOCKED = Symbol('Locked');
export type LockedMetadata = LockedOptions<unknown> & { name: string };

const MIN_TTL_MS = 100;
/** Node fires a longer timer at once. */
const MAX_TIMER_MS = 2 ** 31 - 1;

/** Fills in the defaults, and refuses what cannot work. */
export function defineLock(policy: NamedLockPolicy): Lock {
  const {
    name,
    ttlMs = 2000,
    waitMs = 2000,
    maxHoldMs = 10_000,
    withoutRedis = 'refuse',
    holder = 'call',
  } = policy;
  const check = (isMet: boolean, rule: string): void => {
    if (!isMet) throw new Error(`Lock "${name}": ${rule}.`);
  };
  const checkMs = (option: string, ms: number, min: number): void =>
    check(
      Number.isInteger(ms) && ms >= min && ms <= MAX_TIMER_MS,
      `${option} must be a whole number from ${min} to ${MAX_TIMER_MS}`,
    );

  check(/^[\w.-]+$/.test(name), 'use only letters, digits, ".", "_" and "-" in its name');
  checkMs('ttlMs', ttlMs, MIN_TTL_MS);
  checkMs('waitMs', waitMs, 0);
  if (maxHoldMs !== Infinity) checkMs('maxHoldMs', maxHoldMs, 1);
  check(['proceed', 'refuse'].includes(withoutRedis), 'withoutRedis must be "proceed" or "refuse"');
  check(['call', 'instance'].includes(holder), 'holder must be "call" or "instance"');
  return { name, ttlMs, waitMs, maxHoldMs, withoutRedis, holder };
}
