import { boundaryOf } from './boundaries.js';

export interface GuardedWork {
  isInTransaction(): boolean;
  /** Hears of every failure, even one that the work catches. */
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
 * It lets statements pass one at a time. The driver would send `UPDATE c` from its own queue before
 * we had seen the error.
 */
export class StatementGuard {
  /** Set when the server has answered COMMIT by rolling back, so that the outcome is known. */
  commitWasRefused = false;
  private last: Promise<unknown> = Promise.resolve();
  private endedBy: Error | undefined;

  constructor(private readonly work: GuardedWork) {}

  pass<T>(statement: GuardedStatement<T>): Promise<T> {
    const result = this.last.then(() => this.run(statement));
    this.last = result.catch(() => undefined);
    return result;
  }

  /** Waits for the statements so far, and rejects with the error that ended the transaction. */
  async assertOpen(): Promise<void> {
    await this.last;
    if (this.endedBy) throw this.endedBy;
  }

  /** For a connection that fails between two statements. */
  connectionWasLost(error: Error): void {
    this.endedBy ??= error;
  }

  /** Refuses all further statements, and waits until the server has answered the current one. */
  async stop(): Promise<void> {
    this.endedBy ??= new Error('The connection has been taken back');
    await this.last;
  }

  private async run<T>(statement: GuardedStatement<T>): Promise<T> {
    if (boundaryOf(statement.sql) === 'rollback') return statement.send();
    if (this.endedBy) throw this.endedBy;
    const result = await statement.send().catch((error: Error) => this.failed(statement, error));
    // The work must not go on with a reply that came after its deadline.
    if (this.endedBy) throw this.endedBy;
    return result;
  }

  private async failed(statement: GuardedStatement<unknown>, error: Error): Promise<never> {
    this.work.onError(error);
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
