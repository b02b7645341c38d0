import type { Policy } from './throttle.options.js';
import type { Grant } from './verdict.js';

/**
 * One client's quota, as Redis last reported it. This bucket decides while Redis is unavailable.
 */
export class LocalBucket {
  private tokens: number;

  constructor(
    private readonly policy: Policy,
    private at: number,
  ) {
    this.tokens = policy.burst;
  }

  follow(remaining: number, now: number): void {
    this.tokens = remaining;
    this.at = now;
  }

  take(needed: number, now: number): Grant {
    const { limit, windowMs, burst } = this.policy;
    const msPerToken = windowMs / limit;
    const tokens = Math.min(burst, this.tokens + (now - this.at) / msPerToken);
    const granted = Math.min(needed, Math.floor(tokens));
    this.follow(tokens - granted, now);
    const missing = (granted < needed ? 1 : burst) - this.tokens;
    return [granted, Math.floor(this.tokens), Math.ceil(missing * msPerToken)];
  }
}
