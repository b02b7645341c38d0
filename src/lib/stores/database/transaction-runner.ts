import { HttpStatus, Inject, Injectable } from '@nestjs/common';
import { ExponentialBackoff, handleWhen, retry } from 'cockatiel';
import { Admission } from '../../support/admission.js';
import { BreakwaterException } from '../../support/breakwater.exception.js';
import { Clock } from '../../support/clock.js';
import { BREAKWATER_OPTIONS } from '../../support/options.js';
import { kindOf, Step } from '../../support/tracing/step.js';
import type { Connection } from './adapter.js';
import { Database } from './database.js';
import { isConflict, isUnavailable } from './errors.js';
import { RowQueues, type Leave } from './row-queues.js';
import type { StatementGuard } from './statement-guard.js';

export interface WriteOptions {
  /**
   * How long `Transactions.run` waits for its turn, and then how long it may run. If it is set,
   * transactions also use only two fifths of the pool, and wait at most 2 s for a lock. By default
   * they have no limit but the app's own.
   */
  transactionTimeoutMs?: number;
}

export interface TransactionOptions {
  /**
   * Names the row that the work locks, such as `product:7`, or several rows. Transactions that
   * share a name take turns, so a row that stays locked holds up no writes to other rows.
   */
  row?: string | readonly string[];
}

/** `unknown`: the work ended and COMMIT was sent, but the database did not confirm it. */
export type Commit<T> =
  { kind: 'committed'; result: T } | { kind: 'unknown'; result: T; cause: unknown };

const retryConflicts = retry(handleWhen(isConflict), {
  maxAttempts: 5,
  backoff: new ExponentialBackoff({ initialDelay: 10, maxDelay: 200 }),
});

/** Runs transactions. With a time limit, they get a share of the pool, so that they cannot starve reads. */
@Injectable()
export class TransactionRunner {
  private readonly timeoutMs: number;
  private readonly slots: WriteSlots;

  constructor(
    private readonly database: Database,
    clock: Clock,
    @Inject(BREAKWATER_OPTIONS) { transactionTimeoutMs: ms = Infinity }: WriteOptions,
  ) {
    this.timeoutMs = ms;
    this.slots = new WriteSlots(ms === Infinity ? Infinity : database.poolShare, ms, clock);
  }

  /**
   * Runs `work` in a transaction, and again after a deadlock, even if `work` caught that error. If
   * the result is a rejection, nothing was written.
   */
  run<T>(
    work: (connection: Connection) => Promise<T>,
    options: TransactionOptions = {},
  ): Promise<Commit<T>> {
    return Step.time('transaction', () => this.runInSlot(work, options), kindOf);
  }

  private async runInSlot<T>(
    work: (connection: Connection) => Promise<T>,
    { row = [] }: TransactionOptions,
  ): Promise<Commit<T>> {
    const leave = await Step.time('write-queue', () => this.slots.enter([row].flat()));
    if (!leave) throw notWritten();
    try {
      return await retryConflicts.execute(() => this.attempt(work));
    } catch (error) {
      throw isUnavailable(error) ? notWritten(error) : error;
    } finally {
      leave();
    }
  }

  private async attempt<T>(work: (connection: Connection) => Promise<T>): Promise<Commit<T>> {
    let done: { result: T; guard: StatementGuard } | undefined;
    let committing = Step.UNWATCHED;
    try {
      const commit = await this.database.lend(this.timeoutMs, (connection, guard) =>
        connection.transaction(async (): Promise<Commit<T>> => {
          // If an error ended the transaction, throw that error, even if the work caught or
          // replaced it.
          const result = await work(connection).finally(() => guard.assertOpen());
          done = { result, guard };
          committing = Step.begin('commit');
          return { kind: 'committed', result };
        }),
      );
      if (done?.guard.mayHaveCommitted) return commit;
      // While a savepoint of its own is set, TypeORM releases that one instead of sending COMMIT.
      throw new Error(
        'Nothing was written, because the work ended while a transaction that it had started on ' +
          'tx.manager was still open. Await that one.',
      );
    } catch (cause) {
      committing.fail(cause);
      if (!done?.guard.mayHaveCommitted) throw cause;
      return { kind: 'unknown', result: done.result, cause };
    } finally {
      committing.end();
    }
  }
}

function notWritten(cause?: unknown): BreakwaterException {
  return new BreakwaterException(
    HttpStatus.SERVICE_UNAVAILABLE,
    'database-unavailable',
    'The database is busy or unreachable. Nothing was written.',
    1,
    cause,
  );
}

/**
 * Limits how many transactions use the pool at once. Writes to the same row first queue for that
 * row, in this process. In the database they would wait just as long, but each would hold a slot
 * that writes to other rows need.
 */
class WriteSlots {
  private readonly slots: Admission<'write'>;
  private readonly rows = new RowQueues();

  /** `maxWaitMs` is the longest total wait, for the rows and for the slot. */
  constructor(
    count: number,
    private readonly maxWaitMs: number,
    private readonly clock: Clock,
  ) {
    this.slots = new Admission(
      { write: { yieldMs: 0, maxWaitMs, maxWaiting: 1000 } },
      count,
      clock,
    );
  }

  /**
   * Resolves to a function that frees the slot and the rows, or to undefined if a queue is full or
   * the wait was too long.
   */
  async enter(rows: readonly string[]): Promise<Leave | undefined> {
    const giveUpAt = this.clock.now() + this.maxWaitMs;
    const leaveRows = await this.rows.enter(rows, this.maxWaitMs);
    if (!leaveRows) return undefined;
    if ((await this.slots.enter('write', Math.max(1, giveUpAt - this.clock.now()))) === 'refused') {
      leaveRows();
      return undefined;
    }
    return () => {
      this.slots.leave();
      leaveRows();
    };
  }
}
