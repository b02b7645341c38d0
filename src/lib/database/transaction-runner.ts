import { HttpStatus, Injectable } from '@nestjs/common';
import { ExponentialBackoff, handleWhen, retry } from 'cockatiel';
import type { EntityManager } from 'typeorm';
import { Admission } from '../support/admission.js';
import { BreakwaterException } from '../support/breakwater.exception.js';
import { Clock } from '../support/clock.js';
import { hasCode, isUnavailable } from './mysql-errors.js';
import { Mysql } from './mysql.js';

const TRANSACTION_DEADLINE_MS = 5000;
const LANES = { write: { yieldMs: 0, maxWaitMs: 5000, maxWaiting: 1000 } };

/** An open transaction. */
export interface Session {
  readonly manager: EntityManager;
  /** Runs `work` under a savepoint. If it throws, its rows are undone. */
  savepoint<T>(work: () => Promise<T>): Promise<T>;
}

/** `unknown`: the work ended and COMMIT was sent, but the database did not confirm it. */
export type Commit<T> =
  { kind: 'committed'; result: T } | { kind: 'unknown'; result: T; cause: unknown };

const retryDeadlocks = retry(
  handleWhen((error) => hasCode(error, 'ER_LOCK_DEADLOCK')),
  { maxAttempts: 5, backoff: new ExponentialBackoff({ initialDelay: 10, maxDelay: 200 }) },
);

/** Runs transactions in a share of the pool, so that they cannot starve reads or the heartbeat. */
@Injectable()
export class TransactionRunner {
  private readonly admission: Admission<'write'>;

  constructor(
    private readonly mysql: Mysql,
    clock: Clock,
  ) {
    this.admission = new Admission(LANES, mysql.poolShare, clock);
  }

  /** Runs `work` again after a deadlock. If it rejects, nothing was written. */
  async run<T>(work: (session: Session) => Promise<T>): Promise<Commit<T>> {
    if ((await this.admission.enter('write')) === 'refused') throw notWritten();
    try {
      return await retryDeadlocks.execute(() => this.attempt(work));
    } catch (error) {
      throw isUnavailable(error) ? notWritten(error) : error;
    } finally {
      this.admission.leave();
    }
  }

  private async attempt<T>(work: (session: Session) => Promise<T>): Promise<Commit<T>> {
    let done: { result: T } | undefined;
    try {
      return await this.mysql.withConnection(TRANSACTION_DEADLINE_MS, (runner) =>
        runner.manager.transaction(async (manager): Promise<Commit<T>> => {
          const savepoint: Session['savepoint'] = (nested) => manager.transaction(nested);
          done = { result: await work({ manager, savepoint }) };
          return { kind: 'committed', ...done };
        }),
      );
    } catch (cause) {
      if (done) return { kind: 'unknown', ...done, cause };
      throw cause;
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
