import type { Clock } from '../support/clock.js';
import type { Hold } from './hold.js';
import type { Claim } from './lock-store.js';
import { lockLost, type Loss } from './lock.exceptions.js';
import type { Lock } from './lock.options.js';

/** Two renewals in a row can fail without costing the lock. */
const RENEWALS_PER_TTL = 4;
/** The holder gives up a little before Redis does, since their clocks run at different rates. */
const TRUSTED_SHARE_OF_TTL = 0.95;

export type Ending = 'released' | Loss;

/** Keeps renewing a claim. Aborts its signal as soon as it cannot be sure that the lock is held. */
export class RenewedHold implements Hold {
  private readonly aborter = new AbortController();
  private readonly timers: { renewal?: Timer; expiry?: Timer; maxHold?: Timer } = {};
  private ended = false;
  private releasing?: Promise<void>;

  constructor(
    private readonly lock: Lock,
    private readonly claim: Claim,
    askedAt: number,
    private readonly clock: Clock,
    private readonly onEnd: (ending: Ending) => void,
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
    return (this.releasing ??= this.claim.release());
  }

  private renewLater(): void {
    this.timers.renewal = setTimeout(() => void this.renew(), this.lock.ttlMs / RENEWALS_PER_TTL);
  }

  private async renew(): Promise<void> {
    const askedAt = this.clock.now();
    const { kind } = await this.claim.renew();
    if (this.ended) return;
    if (kind === 'taken') return this.end('expired');
    if (kind === 'renewed') this.expireFrom(askedAt);
    this.renewLater();
  }

  /**
   * Counts from when we sent the command, because Redis started its TTL before the reply arrived.
   */
  private expireFrom(askedAt: number): void {
    const leftMs = askedAt + this.lock.ttlMs * TRUSTED_SHARE_OF_TTL - this.clock.now();
    clearTimeout(this.timers.expiry);
    this.timers.expiry = setTimeout(() => this.end('expired'), Math.max(0, leftMs));
  }

  private end(ending: Ending): void {
    if (this.ended) return;
    this.ended = true;
    for (const timer of Object.values(this.timers)) clearTimeout(timer);
    this.onEnd(ending);
    if (ending !== 'released') this.aborter.abort(lockLost(this.lock.name, ending));
  }
}

type Timer = NodeJS.Timeout;
