import { Inject, Injectable } from '@nestjs/common';
import { CircuitState, ConsecutiveBreaker, circuitBreaker, handleWhen } from 'cockatiel';
import { Admission } from '../../support/admission.js';
import { Mysql, STATEMENT_DEADLINE_MS } from '../../database/mysql.js';
import { Clock } from '../../support/clock.js';
import { withDeadline } from '../../support/deadline.js';
import { Switches } from '../../support/defences.js';
import { BREAKWATER_OPTIONS } from '../../support/options-token.js';
import { StateLog } from '../../support/state-log.js';
import { Fleet } from './fleet.js';
import {
  asUnavailable,
  isClientError,
  OriginUnavailableException,
} from './origin-unavailable.exception.js';

/** With one Redis timeout for the throttle before it, a read still ends within a second. */
export const READ_DEADLINE_MS = 700;

/** Background work yields, but not for ever: a filter's rebuild must pass the flood it would stop. */
const LANES = {
  miss: { yieldMs: 0, maxWaitMs: 400, maxWaiting: 256 },
  catchUp: { yieldMs: 0, maxWaitMs: 400, maxWaiting: 1 },
  uncached: { yieldMs: 250, maxWaitMs: 400, maxWaiting: 256 },
  background: { yieldMs: 250, maxWaitMs: 3000, maxWaiting: 256 },
};

export type Lane = keyof typeof LANES;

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
  private readonly admission: Admission<Lane>;
  private readonly counts = { queries: 0, failed: 0, refused: 0 };
  private readonly log = new StateLog('Gate');
  private readonly breaker = circuitBreaker(
    handleWhen((error) => !isClientError(error)),
    { breaker: new ConsecutiveBreaker(5), halfOpenAfter: 500 },
  );

  constructor(
    @Inject(BREAKWATER_OPTIONS) options: GateOptions,
    mysql: Mysql,
    clock: Clock,
    private readonly fleet: Fleet,
    private readonly switches: Switches,
  ) {
    this.maxQps = options.originMaxQps ?? 1000;
    this.admission = new Admission(LANES, mysql.poolShare, clock, () => this.maxQps / fleet.size);
    this.breaker.onFailure(({ handled, reason }) => {
      if (!handled) return;
      this.counts.failed++;
      this.log.broken('Reads from MySQL are failing', 'error' in reason && reason.error);
    });
    this.breaker.onSuccess(() => this.log.working('Reads from MySQL work again'));
  }

  /** Runs a read that has no cache, such as a list. It ends in time, with its result or a 503. */
  async run<T>(query: () => Promise<T>): Promise<T> {
    try {
      return await withDeadline(this.pass('uncached', query), READ_DEADLINE_MS, 'The read');
    } catch (error) {
      throw isClientError(error) ? error : asUnavailable(error);
    }
  }

  /** The query keeps its slot until it ends, even if its readers have stopped waiting. */
  async pass<T>(lane: Lane, query: () => Promise<T>): Promise<T> {
    if (!this.switches.isOn('gate')) return this.send(query);
    if ((await this.admission.enter(lane)) === 'refused') {
      this.counts.refused++;
      throw new OriginUnavailableException('origin-busy');
    }
    try {
      // cockatiel would hold these until its probe ends, when they could have their stale copy now.
      if (this.breaker.state === CircuitState.HalfOpen) throw new Error('MySQL is being probed');
      return await this.breaker.execute(() => this.send(query));
    } finally {
      this.admission.leave();
    }
  }

  stats(): GateStats {
    const { state } = this.breaker;
    const notClosed = state === CircuitState.HalfOpen ? 'half-open' : 'open';
    return {
      breaker: state === CircuitState.Closed ? 'closed' : notClosed,
      maxQps: this.maxQps,
      instances: this.fleet.size,
      running: this.admission.running,
      waiting: this.admission.waiting,
      ...this.counts,
    };
  }

  /** `Mysql.read` ends itself just before this deadline. It is here for loaders that do not. */
  private send<T>(query: () => Promise<T>): Promise<T> {
    this.counts.queries++;
    return withDeadline(query(), STATEMENT_DEADLINE_MS + 50, 'The load');
  }
}
