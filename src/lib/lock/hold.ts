// What a caller has between taking a lock and releasing it.
import { HttpStatus } from '@nestjs/common';
import { BreakwaterException } from '../support/breakwater.exception.js';
import type { Clock } from '../support/clock.js';
import type { Lock } from './lock.options.js';
import type { RedisLock } from './redis-lock.js';

export const RETRY_AFTER_SECONDS = 1;
/** Two renewals in a row can fail without costing the lock. */
const RENEWALS_PER_TTL = 4;
/** The holder gives up a little before Redis does, since their clocks run at different rates. */
const SAFE_SHARE_OF_TTL = 0.95;

const LOSSES = {
  expired: 'expired before the work ended',
  overdue: 'was held for longer than allowed',
  shutdown: 'was given back because this instance is stopping',
  abandoned: 'was given back before the work began',
};

type Loss = keyof typeof LOSSES;
export type Ending = 'released' | Loss;
type Timer = NodeJS.Timeout;

/** Permission to do some work, until `release()` or until the signal aborts. */
export interface Hold {
  readonly signal: AbortSignal;
  /** Safe to repeat, and never rejects. */
  release(): Promise<void>;
}

/** For work that goes ahead without a lock. It has nothing to lose, so it is never aborted. */
export function emptyHold(): Hold {
  return { signal: new AbortController().signal, release: () => Promise.resolve() };
}

/**
 * Runs `work`, then releases the hold. The result is always that of `work`, even if the lock was
 * lost. Otherwise a committed write could be reported as failed.
 */
export async function whileHolding<T>(
  hold: Hold,
  work: (signal: AbortSignal) => T | Promise<T>,
): Promise<T> {
  try {
    return await work(hold.signal);
  } finally {
    await hold.release();
  }
}

/** The reason of an aborted signal, so `signal.throwIfAborted()` in a handler answers 503. */
export function lockLost(name: string, loss: Loss): BreakwaterException {
  const message = `The ${name} lock ${LOSSES[loss]}.`;
  return new BreakwaterException(
    HttpStatus.SERVICE_UNAVAILABLE,
    'lock-lost',
    message,
    RETRY_AFTER_SECONDS,
  );
}

/** Keeps renewing a lock. Aborts its signal as soon as it cannot be sure that the lock is held. */
export class RenewedHold implements Hold {
  private readonly aborter = new AbortController();
  private readonly timers: { renewal?: Timer; expiry?: Timer; maxHold?: Timer } = {};
  private hasEnded = false;
  private announce!: (ending: Ending) => void;
  /** Resolves when the lock is released or lost. */
  readonly ended = new Promise<Ending>((resolve) => (this.announce = resolve));
  private releasing?: Promise<void>;

  constructor(
    private readonly lock: Lock,
    private readonly inRedis: RedisLock,
    askedAt: number,
    private readonly clock: Clock,
  ) {
    this.expireFrom(askedAt);
    this.renewLater();
    if (lock.maxHoldMs === Infinity) return;
    // At `maxHoldMs` the key is not deleted, but left to expire. That gives the work time to notice
    // the signal and stop.
    this.timers.maxHold = setTimeout(() => this.end('overdue'), lock.maxHoldMs);
  }

  get signal(): AbortSignal {
    return this.aborter.signal;
  }

  release(ending: Ending = 'released'): Promise<void> {
    this.end(ending);
    return (this.releasing ??= this.inRedis.release());
  }

  private renewLater(): void {
    this.timers.renewal = setTimeout(() => void this.renew(), this.lock.ttlMs / RENEWALS_PER_TTL);
  }

  private async renew(): Promise<void> {
    const askedAt = this.clock.now();
    const { kind } = await this.inRedis.renew();
    if (this.hasEnded) return;
    if (kind === 'taken') return this.end('expired');
    if (kind === 'renewed') this.expireFrom(askedAt);
    this.renewLater();
  }

  /**
   * Counts from when we sent the command, because Redis started its TTL before the reply arrived.
   */
  private expireFrom(askedAt: number): void {
    const leftMs = askedAt + this.lock.ttlMs * SAFE_SHARE_OF_TTL - this.clock.now();
    clearTimeout(this.timers.expiry);
    this.timers.expiry = setTimeout(() => this.end('expired'), Math.max(0, leftMs));
  }

  private end(ending: Ending): void {
    if (this.hasEnded) return;
    this.hasEnded = true;
    for (const timer of Object.values(this.timers)) clearTimeout(timer);
    this.announce(ending);
    if (ending !== 'released') this.aborter.abort(lockLost(this.lock.name, ending));
  }
}
