import { LRUCache } from 'lru-cache';
import type { RedisConnection } from '../stores/redis/redis-connection.js';
import type { Clock } from '../support/clock.js';
import { withDeadline } from '../support/deadline.js';
import { StateLog } from '../support/state-log.js';
import { FIXED_WINDOW } from './algorithms/fixed-window.script.js';
import { SLIDING_WINDOW } from './algorithms/sliding-window.script.js';
import { TOKEN_BUCKET } from './algorithms/token-bucket.script.js';
import { REMEMBERED_CLIENTS } from './clients.js';
import { LocalBucket } from './local-bucket.js';
import { Reservation, reservationTerms, type ReservationTerms } from './reservation.js';
import type { Policy } from './throttle.options.js';
import type { Grant, Verdict } from './verdict.js';

const SCRIPTS = {
  'fixed-window': FIXED_WINDOW,
  'sliding-window': SLIDING_WINDOW,
  'token-bucket': TOKEN_BUCKET,
};

/** `clients` is the current number. The others are totals since the app started. */
export interface ThrottleStats {
  admitted: number;
  refused: number;
  /**
   * Scripts that Redis answered. With reserved tokens, this is less than the number of requests.
   */
  roundTrips: number;
  /** Requests that this instance decided alone, because Redis was gone or full. */
  withoutRedis: number;
  /** Clients that this instance remembers. */
  clients: number;
}

interface Account {
  fallback: LocalBucket;
  reservation?: Reservation;
}

/**
 * Counts every client's requests under one policy. It uses tokens that this instance has reserved,
 * or asks Redis. If Redis fails, it uses a local bucket.
 */
export class Limiter {
  private readonly accounts = new LRUCache<string, Account>({ max: REMEMBERED_CLIENTS });
  private readonly counters = { admitted: 0, refused: 0, roundTrips: 0, withoutRedis: 0 };
  private readonly log = new StateLog('Throttle');
  private readonly terms: ReservationTerms | undefined;

  constructor(
    private readonly policy: Policy,
    private readonly redis: RedisConnection,
    private readonly clock: Clock,
  ) {
    this.terms = reservationTerms(policy);
  }

  /**
   * Admits the request if the client has a reserved token. Otherwise returns undefined, and charges
   * nothing.
   */
  takeNow(client: string): Verdict | undefined {
    const verdict = this.accounts.get(client)?.reservation?.takeNow();
    if (verdict) this.counters.admitted++;
    return verdict;
  }

  async take(client: string): Promise<Verdict> {
    const { fallback, reservation } = this.accounts.get(client) ?? this.open(client);
    const verdict = await (reservation
      ? this.takeReserved(reservation, fallback)
      : this.takeOne(client, fallback));
    this.counters[verdict.kind]++;
    return verdict;
  }

  stats(): ThrottleStats {
    return { ...this.counters, clients: this.accounts.size };
  }

  private open(client: string): Account {
    const fallback = new LocalBucket(this.policy, this.clock.now());
    const reservation =
      this.terms &&
      new Reservation(this.terms, this.clock, (needed, spare) =>
        this.draw(client, fallback, needed, spare),
      );
    const account = { fallback, reservation };
    this.accounts.set(client, account);
    return account;
  }

  /**
   * A request may wait for two round trips to Redis, but a read has time for only one slow round
   * trip. So the whole wait has one deadline, and after it the local bucket decides.
   */
  private takeReserved(reservation: Reservation, fallback: LocalBucket): Promise<Verdict> {
    return withDeadline(reservation.take(), this.redis.timeoutMs * 1.25, 'The refill').catch(() => {
      this.counters.withoutRedis++;
      return toVerdict(fallback.take(1, this.clock.now()));
    });
  }

  private async takeOne(client: string, fallback: LocalBucket): Promise<Verdict> {
    return toVerdict(await this.draw(client, fallback, 1, 0));
  }

  private async draw(
    client: string,
    fallback: LocalBucket,
    needed: number,
    spare: number,
  ): Promise<Grant> {
    const { name, algorithm, limit, windowMs, burst } = this.policy;
    // Each algorithm stores a different Redis data type, so the key includes the algorithm.
    const key = this.redis.key('throttle', `${name}:${algorithm}:${client}`);
    const capacity = burst - (this.terms?.headroom ?? 0);
    try {
      const args = [limit, windowMs, capacity, needed, spare];
      const grant = await this.redis.eval(SCRIPTS[algorithm], [key], args);
      const [, remaining] = grant;
      fallback.follow(remaining, this.clock.now());
      this.counters.roundTrips++;
      this.log.working(`The ${name} limit is shared through Redis again`);
      return grant;
    } catch (error) {
      this.counters.withoutRedis += needed;
      this.log.broken(`The ${name} limit is kept per instance`, error);
      return fallback.take(needed, this.clock.now());
    }
  }
}

function toVerdict([granted, remaining, resetMs]: Grant): Verdict {
  return { kind: granted > 0 ? 'admitted' : 'refused', remaining, resetMs };
}
