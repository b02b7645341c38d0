// Under a large limit, a round trip to Redis for each request would cost more than a cache hit. So
// an instance takes a busy client's tokens ahead of its requests, and spends them from memory.
import type { Clock } from '../support/clock.js';
import type { Decision, Quota } from './quota.js';
import type { Policy } from './throttle.options.js';

const HEADROOM_SHARE_OF_BURST = 0.01;
const MIN_HEADROOM = 100;
const MIN_LIFETIME_MS = 10;
const MAX_LIFETIME_MS = 1000;

export interface ReservationTerms {
  /** How long a reserved token can be spent. */
  lifetimeMs: number;
  /** What the bucket refills in that time. */
  headroom: number;
}

/**
 * Returns the terms for reserving tokens, if the policy is a token bucket that is large enough.
 *
 * Reserving could let a client exceed its burst. Instance A reserves 50 tokens, and the bucket
 * refills. The client then spends A's 50 and a whole burst through instance B, all at once. To
 * prevent that, the bucket in Redis is smaller than the burst by the headroom: the most that can
 * refill during a reservation's lifetime.
 */
export function reservationTerms(policy: Policy): ReservationTerms | undefined {
  if (policy.algorithm !== 'token-bucket') return undefined;
  const { limit, windowMs, burst } = policy;
  const lifetimeMs = Math.min(
    MAX_LIFETIME_MS,
    Math.floor((burst * HEADROOM_SHARE_OF_BURST * windowMs) / limit),
  );
  const headroom = Math.ceil((lifetimeMs * limit) / windowMs);
  if (lifetimeMs < MIN_LIFETIME_MS || headroom < MIN_HEADROOM) return undefined;
  return { lifetimeMs, headroom };
}

/** Tokens that Redis has granted to one client ahead of its requests, kept on this instance. */
export class Reservation {
  private tokens = 0;
  private expiresAt = -Infinity;
  private spare = 0;
  private remainingInRedis = 0;
  private resetMs = 0;
  private waiting: ((decision: Decision) => void)[] = [];
  private refilling = false;

  constructor(
    private readonly terms: ReservationTerms,
    private readonly clock: Clock,
    private readonly quota: Quota,
  ) {}

  /** Spends a reserved token, or charges nothing. */
  takeNow(): Decision | undefined {
    if (this.tokens === 0 || this.clock.now() >= this.expiresAt) return undefined;
    return this.spend();
  }

  /** Waits for at most two round trips: the refill under way, and the next. */
  async take(): Promise<Decision> {
    return (
      this.takeNow() ??
      new Promise<Decision>((resolve) => {
        this.waiting.push(resolve);
        if (!this.refilling) void this.refill();
      })
    );
  }

  private async refill(): Promise<void> {
    this.refilling = true;
    while (this.waiting.length > 0) {
      const asking = this.waiting.splice(0);
      const askedAt = this.clock.now();
      this.spare = this.nextSpare(askedAt);
      const grant = await this.quota.draw(asking.length, this.spare);
      [this.tokens, this.remainingInRedis, this.resetMs] = grant;
      this.expiresAt = askedAt + this.terms.lifetimeMs;

      const refused: Decision = { kind: 'refused', remaining: 0, resetMs: this.resetMs };
      for (const resolve of asking) resolve(this.tokens > 0 ? this.spend() : refused);
      // Requests that arrived during the round trip were not included in it. They get the spare
      // tokens, or wait for the next refill.
      this.waiting = this.waiting.filter((resolve) => {
        const decision = this.takeNow();
        if (decision) resolve(decision);
        return !decision;
      });
    }
    this.refilling = false;
  }

  /**
   * How many spare tokens to ask for. The number doubles when the last ones ran out before they
   * expired, and halves otherwise. So a slow client reserves nothing.
   */
  private nextSpare(now: number): number {
    if (now >= this.expiresAt) return Math.floor(this.spare / 2);
    return Math.min(this.spare * 2 + 1, this.terms.headroom);
  }

  private spend(): Decision {
    this.tokens--;
    const remaining = this.remainingInRedis + this.tokens;
    return { kind: 'admitted', remaining, resetMs: this.resetMs };
  }
}
