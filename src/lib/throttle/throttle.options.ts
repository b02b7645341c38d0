import type { HttpRequest } from '../support/http.js';

export const THROTTLE_OPTIONS = Symbol('ThrottleOptions');
export const THROTTLE_ALGORITHMS = ['token-bucket', 'fixed-window', 'sliding-window'] as const;
export const MAX_THROTTLE_LIMIT = 1_000_000_000;
/** A sliding window keeps one entry in Redis for each request that it admitted. */
export const MAX_SLIDING_WINDOW_LIMIT = 10_000;
const MAX_WINDOW_MS = 366 * 24 * 3_600_000;

export type ThrottleAlgorithm = (typeof THROTTLE_ALGORITHMS)[number];

export interface ThrottlePolicy {
  /** Requests per client per window, across all instances. */
  limit: number;
  windowMs: number;
  /** Default `token-bucket`. */
  algorithm?: ThrottleAlgorithm;
  /** What a token bucket holds when full. Default: the limit. The window algorithms ignore it. */
  burst?: number;
}

export interface ThrottleOptions {
  /** The policies that `@Throttle()` may name. Routes that name the same one share its quota. */
  policies: Record<string, ThrottlePolicy>;
  /**
   * Names the client of a request. If it returns nothing, the request's IP address is used. Return
   * only a name that you have verified: a client that can make up names gets a new quota with each.
   */
  clientOf?(this: void, request: HttpRequest): string | undefined;
  /**
   * Like `clientOf`, for a call without an HTTP request. It gets a message's payload and the
   * transport's context, or a resolver's arguments and GraphQL's context. All calls for which it
   * returns nothing share one quota.
   */
  clientOfCall?(this: void, input: unknown, context: unknown): string | number | undefined;
}

/** A policy with its defaults filled in. */
export type Policy = Required<ThrottlePolicy> & { name: string };

/** Fills in the defaults, and refuses what cannot work. */
export function definePolicy(name: string, policy: ThrottlePolicy): Policy {
  const { limit, windowMs, algorithm = 'token-bucket' } = policy;
  const burst = algorithm === 'token-bucket' ? (policy.burst ?? limit) : limit;
  const check = (isMet: boolean, rule: string): void => {
    if (!isMet) throw new Error(`Throttle policy "${name}": ${rule}.`);
  };
  const checkCount = (option: string, count: number, max: number): void =>
    check(
      Number.isInteger(count) && count >= 1 && count <= max,
      `${option} must be a whole number from 1 to ${max}`,
    );

  // The name goes into headers and Redis keys as it is.
  check(/^[\w.-]+$/.test(name), 'use only letters, digits, ".", "_" and "-" in its name');
  check(
    THROTTLE_ALGORITHMS.includes(algorithm),
    `algorithm must be one of ${THROTTLE_ALGORITHMS.join(', ')}`,
  );
  checkCount('limit', limit, MAX_THROTTLE_LIMIT);
  checkCount('burst', burst, MAX_THROTTLE_LIMIT);
  checkCount('windowMs', windowMs, MAX_WINDOW_MS);
  check(
    algorithm !== 'sliding-window' || limit <= MAX_SLIDING_WINDOW_LIMIT,
    `a sliding window's limit is at most ${MAX_SLIDING_WINDOW_LIMIT}. Lower it, or use token-bucket`,
  );
  return { name, limit, windowMs, algorithm, burst };
}
