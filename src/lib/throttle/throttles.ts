import { HttpStatus } from '@nestjs/common';
import { LRUCache } from 'lru-cache';
import type { RedisConnection } from '../stores/redis/redis-connection.js';
import { announceRetry, BreakwaterException } from '../support/breakwater.exception.js';
import type { Clock } from '../support/clock.js';
import { withDeadline } from '../support/deadline.js';
import type { Switches } from '../support/defences.js';
import type { HttpRequest, HttpResponse } from '../support/http.js';
import { StateLog } from '../support/logs.js';
import { kindOf, Step } from '../support/tracing/step.js';
import type { Grant } from './algorithms.js';
import { Clients, REMEMBERED_CLIENTS } from './clients.js';
import { type Decision, type PolicyState, Quota } from './quota.js';
import { Reservation, type ReservationTerms, reservationTerms } from './reservation.js';
import { definePolicy, type Policy, type ThrottleOptions } from './throttle.options.js';

/** Under this key, `@Throttle()` stores its policy's name on a handler. */
export const THROTTLED = Symbol('Throttled');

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

/** What this instance remembers of one client. Only a large token bucket has a reservation. */
interface Account {
  quota: Quota;
  reservation: Reservation | undefined;
}

type HeaderSink = Pick<HttpResponse, 'header'>;

/** Counts every client's requests under one policy, and admits or refuses each. */
export class RequestThrottle {
  private readonly accounts = new LRUCache<string, Account>({ max: REMEMBERED_CLIENTS });
  private readonly counters = { admitted: 0, refused: 0, roundTrips: 0, withoutRedis: 0 };
  private readonly terms: ReservationTerms | undefined;
  private readonly state: PolicyState;
  private readonly isOn: boolean;
  private readonly policyHeader: string;
  private readonly stateHeaderStart: string;

  constructor(
    private readonly policy: Policy,
    private readonly clients: Clients,
    redis: RedisConnection,
    clock: Clock,
    switches: Switches,
  ) {
    this.terms = reservationTerms(policy);
    const capacity = policy.burst - (this.terms?.headroom ?? 0);
    const log = new StateLog('Throttle');
    this.state = { policy, capacity, redis, clock, log, counters: this.counters };
    this.isOn = switches.isOn('throttle');
    this.policyHeader = `"${policy.name}";q=${policy.limit};w=${toSeconds(policy.windowMs)}`;
    this.stateHeaderStart = `"${policy.name}";r=`;
  }

  /**
   * Returns true if a locally reserved token admitted the request. The client is then charged, and
   * the headers are set. False is not a refusal: nothing was charged or set, and `admit()` has to
   * decide.
   */
  admitNow(request: HttpRequest, response: HeaderSink): boolean {
    if (!this.isOn) return true;
    const decision = this.takeNow(this.clients.idOf(request));
    if (decision) this.setHeaders(decision, response);
    return decision !== undefined;
  }

  /** Sets the headers, and rejects with a 429 when the client is over its limit. */
  async admit(request: HttpRequest, response: HttpResponse): Promise<true> {
    if (!this.isOn) return true;
    const decision = await this.take(this.clients.idOf(request));
    this.setHeaders(decision, response);
    if (decision.kind === 'admitted') return true;
    throw announceRetry(this.refusal(decision), response);
  }

  /** For a resolver or a message handler. It sets no headers: one response may hold many calls. */
  async admitCall(
    request: HttpRequest | undefined,
    input: unknown,
    context: unknown,
  ): Promise<true> {
    return this.charge(
      request ? this.clients.idOf(request) : this.clients.idOfCall(input, context),
    );
  }

  /** For code without a handler. Rejects with a 429 when the named client is over its limit. */
  admitClient(name: string): Promise<true> {
    return this.charge(this.clients.idOfName(name));
  }

  stats(): ThrottleStats {
    return { ...this.counters, clients: this.accounts.size };
  }

  private async charge(client: string): Promise<true> {
    if (!this.isOn) return true;
    const decision = this.takeNow(client) ?? (await this.take(client));
    if (decision.kind === 'admitted') return true;
    throw this.refusal(decision);
  }

  /** Spends a reserved token, if the client has one. Otherwise it charges nothing. */
  private takeNow(client: string): Decision | undefined {
    const decision = this.accounts.get(client)?.reservation?.takeNow();
    if (!decision) return undefined;
    this.counters.admitted++;
    // This is too quick to be worth timing, so the trace only shows that it happened.
    Step.begin('throttle').end(decision.kind);
    return decision;
  }

  private take(client: string): Promise<Decision> {
    return Step.time('throttle', () => this.decide(client), kindOf);
  }

  private async decide(client: string): Promise<Decision> {
    const { quota, reservation } = this.accounts.get(client) ?? this.openAccount(client);
    // A refill may take two round trips to Redis, but a read has time for only one slow round trip.
    // So the whole wait has one deadline, and after it this instance decides alone.
    const waitMs = this.state.redis.timeoutMs * 1.25;
    const decision = reservation
      ? await withDeadline(reservation.take(), waitMs, 'The refill').catch(() =>
          toDecision(quota.drawLocally(1)),
        )
      : toDecision(await quota.draw(1, 0));
    this.counters[decision.kind]++;
    return decision;
  }

  private openAccount(client: string): Account {
    const quota = new Quota(client, this.state);
    const reservation = this.terms && new Reservation(this.terms, this.state.clock, quota);
    const account = { quota, reservation };
    this.accounts.set(client, account);
    return account;
  }

  private refusal({ resetMs }: Decision): BreakwaterException {
    const seconds = toSeconds(resetMs);
    const message = `Over the ${this.policy.name} limit. Try again in ${seconds} s.`;
    return new BreakwaterException(HttpStatus.TOO_MANY_REQUESTS, 'throttled', message, seconds);
  }

  private setHeaders({ remaining, resetMs }: Decision, response: HeaderSink): void {
    response.header('ratelimit-policy', this.policyHeader);
    response.header('ratelimit', `${this.stateHeaderStart}${remaining};t=${toSeconds(resetMs)}`);
  }
}

/** Every declared policy's throttle. */
export class Throttles {
  private readonly byName = new Map<string, RequestThrottle>();
  private readonly byHandler = new Map<object, RequestThrottle>();

  constructor(options: ThrottleOptions, redis: RedisConnection, clock: Clock, switches: Switches) {
    const clients = new Clients(options.clientOf, options.clientOfCall);
    for (const [name, declared] of Object.entries(options.policies)) {
      const policy = definePolicy(name, declared);
      this.byName.set(name, new RequestThrottle(policy, clients, redis, clock, switches));
    }
  }

  named(name: string, user = 'Throttles.named()'): RequestThrottle {
    const throttle = this.byName.get(name);
    if (throttle) return throttle;
    const known = [...this.byName.keys()].join(', ') || 'none';
    throw new Error(
      `${user} names the policy "${name}". Add it to \`policies\` in ThrottleModule.forRoot() (declared: ${known}).`,
    );
  }

  /** The throttle of a handler, if it has `@Throttle()`. */
  of(handler: object): RequestThrottle | undefined {
    let throttle = this.byHandler.get(handler);
    if (throttle) return throttle;
    const name: string | undefined = Reflect.getMetadata(THROTTLED, handler);
    if (name === undefined) return undefined;
    this.byHandler.set(handler, (throttle = this.named(name, '@Throttle()')));
    return throttle;
  }

  /** By policy name, never by client. */
  stats(): Record<string, ThrottleStats> {
    return Object.fromEntries([...this.byName].map(([name, throttle]) => [name, throttle.stats()]));
  }
}

function toDecision([granted, remaining, resetMs]: Grant): Decision {
  return { kind: granted > 0 ? 'admitted' : 'refused', remaining, resetMs };
}

function toSeconds(ms: number): number {
  return Math.max(1, Math.ceil(ms / 1000));
}
