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
export type Lock = Required<NamedLockPolicy>;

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
  const check = (holds: boolean, rule: string): void => {
    if (!holds) throw new Error(`Lock "${name}": ${rule}.`);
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
