import { type Boundary, boundaryOf } from './boundaries.js';
import { TRANSACTION_IS_OVER } from './savepoints.js';

/** Created once. Otherwise every write would pay for a stack trace that is almost never shown. */
const TAKEN_BACK = new Error('The connection has been taken back');

/** Errors that a COMMIT was answered with, although it was never sent. */
export const commitNeverSent = new WeakSet<object>();

export interface GuardedWork {
  isInTransaction(): boolean;
  /** Called for every failure, even one that the work catches. */
  onError(error: Error): void;
}

export interface GuardedStatement<T> {
  sql: string;
  send(): Promise<T>;
  /** Whether the transaction is over, now that the statement has failed with this error. */
  endsTransaction(error: Error): boolean | Promise<boolean>;
}

/**
 * Refuses the statements of a transaction that is over. After a deadlock MySQL rolls the whole
 * transaction back, savepoints included, and the session is in autocommit again:
 *
 *     UPDATE a      undone by the deadlock
 *     UPDATE b      deadlock; the caller catches the error
 *     UPDATE c      would commit alone
 *
 * The guard sends statements one at a time. Otherwise the driver would send `UPDATE c` from its own
 * queue before we had seen the error.
 *
 * The guard also refuses a "stray" statement: one from a branch of a `Promise.all` that keeps
 * running after another branch has failed.
 *
 *     UPDATE a      the first branch fails, and so does the work
 *     ROLLBACK
 *     UPDATE b      the second branch would commit alone
 */
export class StatementGuard {
  /** True once COMMIT has been sent, unless the server has answered it by rolling back. */
  mayHaveCommitted = false;
  private last: Promise<unknown> = Promise.resolve();
  private endedBy: Error | undefined;
  private isRollingBack = false;
  private hasStray = false;

  constructor(private readonly work: GuardedWork) {}

  pass<T>(statement: GuardedStatement<T>): Promise<T> {
    const boundary = boundaryOf(statement.sql);
    if (boundary === 'rollback') {
      this.isRollingBack = true;
    } else if (this.isRollingBack) {
      this.hasStray = true;
      this.endedBy ??= new Error(TRANSACTION_IS_OVER);
    }
    const result = this.last.then(() =>
      boundary === 'rollback' ? this.rollBack(statement) : this.run(statement, boundary),
    );
    this.last = result.catch(() => undefined);
    return result;
  }

  /** Waits for the statements so far, and rejects with the error that ended the transaction. */
  async assertOpen(): Promise<void> {
    await this.last;
    if (this.endedBy) throw this.endedBy;
  }

  /**
   * Refuses all further statements, and waits until the server has answered the current one.
   * Rejects if there was a stray statement. Its sender may send more, so the connection must not be
   * used again.
   */
  async stop(): Promise<void> {
    this.endedBy ??= TAKEN_BACK;
    await this.last;
    if (this.hasStray) throw this.endedBy;
  }

  private rollBack<T>(statement: GuardedStatement<T>): Promise<T> {
    return statement.send().finally(() => (this.isRollingBack = false));
  }

  private async run<T>(statement: GuardedStatement<T>, boundary?: Boundary): Promise<T> {
    if (this.endedBy) throw this.endedBy;
    if (boundary === 'commit') this.mayHaveCommitted = true;
    const result = await statement.send().catch((error: Error) => this.failed(statement, error));
    // The work must not go on with a reply that came after its deadline.
    if (this.endedBy) throw this.endedBy;
    return result;
  }

  private async failed(statement: GuardedStatement<unknown>, error: Error): Promise<never> {
    this.work.onError(error);
    if (commitNeverSent.has(error)) this.mayHaveCommitted = false;
    try {
      if (this.work.isInTransaction() && (await statement.endsTransaction(error))) {
        this.endedBy ??= error;
      }
    } catch (lost) {
      this.endedBy ??= lost as Error;
    }
    throw error;
  }
}
