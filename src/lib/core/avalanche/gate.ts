import { Inject, Injectable } from '@nestjs/common';
import { Database } from '../../stores/database/database.js';
import { Admission } from '../../support/admission.js';
import { Clock } from '../../support/clock.js';
import { ifDoneWithin, withDeadline } from '../../support/deadline.js';
import { Switches } from '../../support/defences.js';
import { BREAKWATER_OPTIONS } from '../../support/options.js';
import { StateLog } from '../../support/logs.js';
import type { Step } from '../../support/tracing/step.js';
import { OneAtATime } from '../../support/one-at-a-time.js';
import {
  asUnavailable,
  isDatabaseFailure,
  isOutage,
  OriginUnavailableException,
} from '../errors.js';
import { SlowReads } from '../../support/tracing/slow-reads.js';
import { CircuitBreaker } from './circuit-breaker.js';
import { Fleet } from './fleet.js';

/** A query that never ends must not keep its slot for ever. */
const GIVE_UP_MS = 30_000;
/** The waits in `QUEUES` suit this deadline. They grow with a longer one, and have no end without one. */
const SHORT_DEADLINE_MS = 700;

/**
 * Each kind of query waits in its own queue. Background work lets reads go first,
 * but only for `yieldMs`. A Bloom filter's rebuild must get through a flood of reads for missing
 * keys, because the new filter is what stops that flood.
 */
const QUEUES = {
  // Misses of a decorated method cannot share a query, so many may be waiting.
  miss: { yieldMs: 0, maxWaitMs: 400, maxWaiting: 2048 },
  // The first load of a key, in a cache with `newKeysPerSecond`. A client may have invented it.
  newKey: { yieldMs: 250, maxWaitMs: 400, maxWaiting: 256 },
  // A heartbeat that a read asks for. It needs no slot, because it has its own connection, and
  // because the loads that wait for it may be holding every slot.
  catchUp: { yieldMs: 0, maxWaitMs: 400, maxWaiting: 1, needsNoSlot: true },
  // A query made inside a load. It borrows that load's slot.
  lent: { yieldMs: 0, maxWaitMs: 400, maxWaiting: 256, needsNoSlot: true },
  // A method or a handler, unless the app has limited how many may run. Its own pool bounds it.
  caller: { yieldMs: 0, maxWaitMs: 400, maxWaiting: 2048, needsNoSlot: true },
  uncached: { yieldMs: 250, maxWaitMs: 400, maxWaiting: 256 },
  background: { yieldMs: 250, maxWaitMs: 3000, maxWaiting: 256 },
  audit: { yieldMs: 250, maxWaitMs: 3000, maxWaiting: 256 },
} as const;

export type Queue = keyof typeof QUEUES;

/**
 * A load's slot at the gate. A load that reads another cache lends its slot to that read's query.
 * Otherwise such loads could hold every slot while each waits for a second one: a deadlock.
 */
export class Slot {
  /** False once the load, and every query that borrowed the slot, has ended. */
  isHeld = true;
  private readonly borrowers = new OneAtATime();

  /** The borrowers take turns, since one slot stands for one connection. */
  lend<T>(query: () => Promise<T>): Promise<T> {
    return this.borrowers.run(query);
  }

  /** Call it when the load has ended. A borrower that the load gave up on may still be running. */
  async release(): Promise<void> {
    await this.borrowers.allDone();
    this.isHeld = false;
  }
}

/** Says which load, if any, the calling code is running in. */
export abstract class Loads {
  abstract readonly current: { slot?: Slot } | undefined;
}

/** Describes who sends a query. */
export interface Sender {
  cache?: string;
  /**
   * The deadline of the query's readers. A longer deadline also allows a longer wait for a slot.
   */
  timeoutMs?: number;
  /** If the query runs inside a load, that load's slot. */
  lender?: Slot;
  /** True for a method, a handler or a query of `run`, as opposed to a loader. */
  isHandler?: boolean;
}

/** Only the app knows what its database can take, and how long its callers can wait. */
export interface GateOptions {
  /**
   * How long a read waits for its value, before it gets a marked copy or a 503. A cache may set its
   * own. By default a read waits for as long as the database answers.
   */
  timeoutMs?: number;
  /** Queries per second that reads may send to the database, for the whole fleet. Default: any. */
  originMaxQps?: number;
  /**
   * How many loads this instance runs at once. By default loaders run on two fifths of the pool,
   * and methods and handlers are limited only by the pool itself.
   */
  originMaxConcurrency?: number;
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

/**
 * Protects the database from reads. Every query of a read passes a queue, a rate limit, a
 * concurrency limit (a fixed number of slots) and a circuit breaker. Only a read with a deadline is
 * ever refused. Any other waits for its turn.
 */
@Injectable()
export class Gate {
  /** The deadline of reads whose cache sets none. */
  readonly timeoutMs: number;
  private readonly maxQps: number;
  private readonly slots: number;
  private readonly callersTakeSlots: boolean;
  private readonly admission: Admission<Queue>;
  /** One cache may use all slots but one, so that its slow queries cannot block other caches. */
  private readonly shares = new Map<string | undefined, Admission<Queue>>();
  private readonly newKeyPaces = new Map<string | undefined, Admission<Queue>>();
  private readonly counts = { queries: 0, failed: 0, refused: 0 };
  private runningWithoutSlot = 0;
  private readonly logger = new StateLog('Gate');
  private readonly breaker = new CircuitBreaker();

  constructor(
    @Inject(BREAKWATER_OPTIONS) options: GateOptions,
    private readonly database: Database,
    private readonly clock: Clock,
    private readonly fleet: Fleet,
    private readonly loads: Loads,
    private readonly slowReads: SlowReads,
    private readonly switches: Switches,
  ) {
    this.timeoutMs = options.timeoutMs ?? Infinity;
    this.maxQps = options.originMaxQps ?? Infinity;
    this.slots = options.originMaxConcurrency ?? database.poolShare;
    this.callersTakeSlots = options.originMaxConcurrency !== undefined;
    this.admission = new Admission(QUEUES, this.slots, clock, () => this.maxQps / fleet.size);
  }

  /** Gives a cache its share of the slots. */
  enlist(cache: string, newKeysPerSecond?: number): void {
    const { slots, clock } = this;
    this.shares.set(cache, new Admission(QUEUES, Math.max(1, slots - 1), clock));
    if (newKeysPerSecond === undefined) return;
    const pace = new Admission(QUEUES, Infinity, clock, () => newKeysPerSecond, 1000);
    this.newKeyPaces.set(cache, pace);
  }

  /** Runs a read that has no cache. It ends with its result, its own error, or a 503. */
  async run<T>(query: () => Promise<T>): Promise<T> {
    // Inside a load, the query counts as part of that load, which has already passed the gate.
    if (this.loads.current?.slot?.isHeld) return query();
    return this.slowReads.watch(
      {},
      (trace) => this.runInTime(query, trace),
      () => 'origin',
    );
  }

  /** The query keeps its slot until it ends, even if its readers have stopped waiting. */
  pass<T>(queue: Queue, query: (slot?: Slot) => Promise<T>, sender: Sender = {}): Promise<T> {
    const { cache, timeoutMs = this.timeoutMs, isHandler, lender } = sender;
    if (!this.switches.isOn('gate')) return this.sendNow(query, timeoutMs);
    const maxWaitMs = QUEUES[queue].maxWaitMs * Math.max(1, timeoutMs / SHORT_DEADLINE_MS);
    const giveUpAt = this.clock.now() + maxWaitMs;
    const pace = queue === 'newKey' ? this.newKeyPaces.get(cache) : undefined;

    if (isHandler && !this.callersTakeSlots) {
      return this.through([pace, this.admission], 'caller', giveUpAt, () => {
        this.runningWithoutSlot++;
        const end = (): number => this.runningWithoutSlot--;
        const sent = this.send(() => query(lender), timeoutMs);
        sent.then(end, end);
        return sent;
      });
    }

    // The caller gets the result at once. The slot stays taken until queries that borrowed it end.
    return new Promise((resolve, reject) => {
      const inSlot = async (): Promise<void> => {
        const slot = new Slot();
        const sent = this.send(() => query(slot), timeoutMs).then(resolve, reject);
        await (timeoutMs === Infinity ? ifDoneWithin(sent, GIVE_UP_MS) : sent);
        await slot.release();
      };
      const share = this.shares.size > 1 ? this.shares.get(cache) : undefined;
      const admitted = lender?.isHeld
        ? lender.lend(() => this.through([this.admission], 'lent', giveUpAt, inSlot))
        : this.through([pace, share, this.admission], queue, giveUpAt, inSlot);
      admitted.catch(reject);
    });
  }

  stats(): GateStats {
    const limits = [this.admission, ...this.shares.values(), ...this.newKeyPaces.values()];
    return {
      breaker: this.breaker.state,
      maxQps: this.maxQps,
      instances: this.fleet.size,
      running: this.admission.running + this.runningWithoutSlot,
      waiting: limits.reduce((sum, { waiting }) => sum + waiting, 0),
      ...this.counts,
    };
  }

  private async runInTime<T>(query: () => Promise<T>, trace: Step): Promise<T> {
    const atGate = trace.begin('gate');
    try {
      const send = (): Promise<T> => {
        atGate.end();
        return trace.time('query', query);
      };
      // The query may read a cache. If such queries held every slot, no loader could run.
      const running = this.pass('uncached', send, { isHandler: true });
      return await withDeadline(atGate.endWith(running), this.timeoutMs, 'The read');
    } catch (error) {
      throw isOutage(error) ? asUnavailable(error) : error;
    }
  }

  /** Only a read with a deadline may be refused, so only that passes the breaker. */
  private send<T>(query: () => Promise<T>, timeoutMs: number): Promise<T> {
    if (timeoutMs === Infinity) return this.sendNow(query, timeoutMs);
    return this.breaker.run(() => this.sendNow(query, timeoutMs));
  }

  private sendNow<T>(query: () => Promise<T>, timeoutMs: number): Promise<T> {
    return withDeadline(this.unlessAway(query), Math.max(GIVE_UP_MS, 2 * timeoutMs), 'The load');
  }

  private async unlessAway<T>(query: () => Promise<T>): Promise<T> {
    try {
      // Without this, a read with no deadline would wait for a frozen database for ever.
      const result = await this.database.presence.unlessAway(() => {
        this.counts.queries++;
        return query();
      });
      this.logger.working('Reads from the database work again');
      return result;
    } catch (error) {
      if (isDatabaseFailure(error)) {
        this.counts.failed++;
        this.logger.broken('Reads from the database are failing', error);
      }
      throw error;
    }
  }

  /** Passes each limit in turn, and counts against all of them until the work has ended. */
  private async through<T>(
    limits: (Admission<Queue> | undefined)[],
    queue: Queue,
    giveUpAt: number,
    work: () => Promise<T>,
  ): Promise<T> {
    const passed: Admission<Queue>[] = [];
    try {
      for (const limit of limits) {
        if (!limit) continue;
        if (!limit.enterAtOnce(queue)) await this.waitAt(limit, queue, giveUpAt);
        if (!('needsNoSlot' in QUEUES[queue])) passed.unshift(limit);
      }
      return await work();
    } finally {
      for (const limit of passed) limit.leave();
    }
  }

  private async waitAt(limit: Admission<Queue>, queue: Queue, giveUpAt: number): Promise<void> {
    const leftMs = Math.max(1, Math.round(giveUpAt - this.clock.now()));
    if ((await limit.enter(queue, leftMs)) === 'admitted') return;
    this.counts.refused++;
    throw new OriginUnavailableException('origin-busy');
  }
}
