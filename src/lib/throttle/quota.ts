import type { RedisConnection } from '../stores/redis/redis-connection.js';
import type { Clock } from '../support/clock.js';
import type { StateLog } from '../support/logs.js';
import { type Grant, SCRIPTS } from './algorithms.js';
import type { Policy } from './throttle.options.js';

/** What the throttle decides about one request. */
export interface Decision {
  kind: 'admitted' | 'refused';
  /** How many more requests would be admitted now. */
  remaining: number;
  /**
   * If admitted, the time until the whole quota is back. If refused, the time until a request will
   * be admitted again.
   */
  resetMs: number;
}

/** What the quotas of all clients under one policy have in common. */
export interface PolicyState {
  policy: Policy;
  /** The size of a token bucket in Redis: the burst, less the headroom for reserved tokens. */
  capacity: number;
  redis: RedisConnection;
  clock: Clock;
  log: StateLog;
  counters: { roundTrips: number; withoutRedis: number };
}

/**
 * One client's quota under one policy. It is kept in Redis, where all instances share it. While
 * Redis fails, a token bucket in this process decides. It starts from what Redis last reported.
 */
export class Quota {
  private localTokens: number;
  private localAt: number;

  constructor(
    private readonly client: string,
    private readonly state: PolicyState,
  ) {
    this.localTokens = state.policy.burst;
    this.localAt = state.clock.now();
  }

  /** Takes a token for each of `needed` requests, and up to `spare` more. Never rejects. */
  async draw(needed: number, spare: number): Promise<Grant> {
    const { policy, capacity, redis, clock, log, counters } = this.state;
    const { name, algorithm, limit, windowMs } = policy;
    // Each algorithm stores a different Redis data type, so the key includes the algorithm.
    const key = redis.key('throttle', `${name}:${algorithm}:${this.client}`);
    try {
      const args = [limit, windowMs, capacity, needed, spare];
      const grant = await redis.eval(SCRIPTS[algorithm], [key], args);
      [, this.localTokens] = grant;
      this.localAt = clock.now();
      counters.roundTrips++;
      log.working(`The ${name} limit is shared through Redis again`);
      return grant;
    } catch (error) {
      log.broken(`The ${name} limit is kept per instance`, error);
      return this.drawLocally(needed);
    }
  }

  drawLocally(needed: number): Grant {
    const { policy, clock, counters } = this.state;
    const now = clock.now();
    const msPerToken = policy.windowMs / policy.limit;
    const tokens = Math.min(policy.burst, this.localTokens + (now - this.localAt) / msPerToken);
    const granted = Math.min(needed, Math.floor(tokens));
    this.localTokens = tokens - granted;
    this.localAt = now;
    counters.withoutRedis += needed;
    const missing = (granted < needed ? 1 : policy.burst) - this.localTokens;
    return [granted, Math.floor(this.localTokens), Math.ceil(missing * msPerToken)];
  }
}
