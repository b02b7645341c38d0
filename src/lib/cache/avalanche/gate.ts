import { Inject, Injectable } from '@nestjs/common';
import {
  CircuitState,
  ConsecutiveBreaker,
  circuitBreaker,
  handleWhen,
  isBrokenCircuitError,
} from 'cockatiel';
import { Mysql, STATEMENT_DEADLINE_MS } from '../../database/mysql.js';
import { Admission } from '../../support/admission.js';
import { Clock } from '../../support/clock.js';
import { DeadlineError, withDeadline } from '../../support/deadline.js';
import { Switches } from '../../support/defences.js';
import { BREAKWATER_OPTIONS } from '../../support/options-token.js';
import { StateLog } from '../../support/state-log.js';
import { type LoadScope, LoadScopes } from '../load-scope.js';
import { Fleet } from './fleet.js';
import {
  asUnavailable,
  isDatabaseFailure,
  isOutage,
  OriginUnavailableException,
} from '../outage.js';

/** With one Redis timeout for the throttle before it, a read still ends within a second. */
export const READ_DEADLINE_MS = 700;
/** A query that never ends must not keep its slot for ever. */
const GIVE_UP_MS = 30_000;

/** Background work yields, but not for ever: a filter's rebuild must pass the flood it would stop. */
const LANES = {
  miss: { yieldMs: 0, maxWaitMs: 400, maxWaiting: 256 },
  // It uses the heartbeat's connection. Loads may be waiting for it while they hold every slot.
  catchUp: { yieldMs: 0, maxWaitMs: 400, maxWaiting: 1, needsNoSlot: true },
  lent: { yieldMs: 0, maxWaitMs: 400, maxWaiting: 256, needsNoSlot: true },
  uncached: { yieldMs: 250, maxWaitMs: 400, maxWaiting: 256 },
  background: { yieldMs: 250, maxWaitMs: 3000, maxWaiting: 256 },
  audit: { yieldMs: 250, maxWaitMs: 3000, maxWaiting: 256 },
} as const;

export type Lane = keyof typeof LANES;

/** Whose query it is. */
export interface Sender {
  cache?: string;
  /** The deadline of its readers. A longer one may also wait longer for a slot. */
  timeoutMs?: number;
  /** The load inside which it runs. That load lends it its slot. */
  outer?: LoadScope;
}

export interface GateOptions {
  /** Queries per second that reads may send to MySQL, for the whole fleet. Default 1000. */
  originMaxQps?: number;
}

export interface GateStats {
  breaker: 'closed' | 'open' | 'half-open';
  /** The fleet's budget in queries per second, and how many instances share it. */
  maxQps: number;
  instances: number;
  running: number;
  waiting: number;
  queries: number;
  failed: number;
  refused: number;
}

/** The only way from a read to MySQL: a queue, a rate, a bulkhead and a circuit breaker. */
@Injectable()
export class Gate {
  private readonly maxQps: number;
  private readonly slots: number;
  private readonly admission: Admission<Lane>;
  /** Each cache leaves one slot to the others, so that its slow queries cannot shut them out. */
  private readonly shares = new Map<string | undefined, Admission<Lane>>();
  private readonly counts = { queries: 0, failed: 0, refused: 0 };
  private readonly log = new StateLog('Gate');
  private readonly breaker = circuitBreaker(handleWhen(isDatabaseFailure), {
    breaker: new ConsecutiveBreaker(5),
    halfOpenAfter: 500,
  });

  constructor(
    @Inject(BREAKWATER_OPTIONS) options: GateOptions,
    mysql: Mysql,
    private readonly clock: Clock,
    private readonly fleet: Fleet,
    private readonly scopes: LoadScopes,
    private readonly switches: Switches,
  ) {
    this.maxQps = options.originMaxQps ?? 1000;
    this.slots = mysql.poolShare;
    this.admission = new Admission(LANES, this.slots, clock, () => this.maxQps / fleet.size);
    this.breaker.onFailure(({ handled, reason }) => {
      if (!handled) return;
      this.counts.failed++;
      this.log.broken('Reads from MySQL are failing', 'error' in reason && reason.error);
    });
    this.breaker.onSuccess(() => this.log.working('Reads from MySQL work again'));
  }

  enlist(cache: string): void {
    this.shares.set(cache, new Admission(LANES, Math.max(1, this.slots - 1), this.clock));
  }

  /** Runs a read that has no cache. It ends in time: with its result, its own error, or a 503. */
  async run<T>(query: () => Promise<T>): Promise<T> {
    try {
      const running = this.pass('uncached', query, { outer: this.scopes.current });
      return await withDeadline(running, READ_DEADLINE_MS, 'The read');
    } catch (error) {
      throw isOutage(error) ? asUnavailable(error) : error;
    }
  }

  /** The query keeps its slot until it ends, even if its readers have stopped waiting. */
  pass<T>(lane: Lane, query: () => Promise<T>, sender: Sender = {}): Promise<T> {
    const { cache, timeoutMs = READ_DEADLINE_MS, outer } = sender;
    const send = (): Promise<T> => {
      this.counts.queries++;
      return withDeadline(query(), Math.max(GIVE_UP_MS, 2 * timeoutMs), 'The load');
    };
    if (!this.switches.isOn('gate')) return send();

    const giveUpAt =
      this.clock.now() + LANES[lane].maxWaitMs * Math.max(1, timeoutMs / READ_DEADLINE_MS);
    const enter = (own: Lane) => (): Promise<T> =>
      this.within(this.admission, own, giveUpAt, () => this.pastBreaker(send));
    if (outer) return outer.lendSlot(enter('lent'));
    const share = this.shares.size > 1 && this.shares.get(cache);
    return share ? this.within(share, lane, giveUpAt, enter(lane)) : enter(lane)();
  }

  stats(): GateStats {
    const { state } = this.breaker;
    const notClosed = state === CircuitState.HalfOpen ? 'half-open' : 'open';
    const queues = [this.admission, ...this.shares.values()];
    return {
      breaker: state === CircuitState.Closed ? 'closed' : notClosed,
      maxQps: this.maxQps,
      instances: this.fleet.size,
      running: this.admission.running,
      waiting: queues.reduce((sum, { waiting }) => sum + waiting, 0),
      ...this.counts,
    };
  }

  private async within<T>(
    queue: Admission<Lane>,
    lane: Lane,
    giveUpAt: number,
    work: () => Promise<T>,
  ): Promise<T> {
    if (
      (await queue.enter(lane, Math.max(1, Math.round(giveUpAt - this.clock.now())))) === 'refused'
    ) {
      this.counts.refused++;
      throw new OriginUnavailableException('origin-busy');
    }
    try {
      return await work();
    } finally {
      if (!('needsNoSlot' in LANES[lane])) queue.leave();
    }
  }

  private async pastBreaker<T>(send: () => Promise<T>): Promise<T> {
    // cockatiel would hold these until its probe ends, when they could have their stale copy now.
    if (this.breaker.state === CircuitState.HalfOpen)
      throw asUnavailable(new Error('MySQL is being probed'));
    let running: Promise<T> | undefined;
    try {
      // `Mysql.read` has ended by this deadline. A query that runs longer is one of the app's slow
      // ones, and must not keep the breaker waiting as its probe.
      return await this.breaker.execute(() =>
        withDeadline((running = send()), STATEMENT_DEADLINE_MS + 50, 'The load'),
      );
    } catch (error) {
      if (running && error instanceof DeadlineError) return running;
      throw isBrokenCircuitError(error) && !running ? asUnavailable(error) : error;
    }
  }
}
