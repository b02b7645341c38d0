import { QueryFailedError } from 'typeorm';
import type { DriverConnection } from './driver-pool.js';

/** The flag in an OK packet's status that says a transaction is open. */
const SERVER_STATUS_IN_TRANS = 1;

type Statement = [sql: string | { sql: string }, parameters?: unknown];

export interface GuardedWork {
  isInTransaction(): boolean;
  /** Hears of every failure, even one that the work catches. */
  onError(error: Error): void;
}

/**
 * Refuses the statements of a transaction that is over. After a deadlock the server rolls the
 * whole transaction back, savepoints included, and the session is in autocommit again:
 *
 *     UPDATE a      undone by the deadlock
 *     UPDATE b      deadlock; the caller catches the error
 *     UPDATE c      would commit alone
 *
 * It replaces the driver's `query`, which every statement passes, and sends them one at a time:
 * the driver would send `UPDATE c` from its own queue before we had seen the error.
 */
export class StatementGuard {
  private readonly query: DriverConnection['query'];
  private last: Promise<unknown> = Promise.resolve();
  private endedBy: Error | undefined;

  constructor(
    private readonly connection: DriverConnection,
    private readonly work: GuardedWork,
  ) {
    this.query = connection.query;
    connection.query = (...args) => {
      const done = args.at(-1);
      // Only a stream has no callback.
      if (typeof done !== 'function') return this.query.apply(connection, args);
      this.last = this.last
        .then(() => this.run(args.slice(0, -1) as Statement))
        .then(
          (results) => done(null, ...results),
          (error: unknown) => done(error),
        );
      return undefined;
    };
  }

  /** Waits for the statements so far, and rejects with the error that ended the transaction. */
  async assertOpen(): Promise<void> {
    await this.last;
    if (this.endedBy) throw new QueryFailedError('COMMIT', undefined, this.endedBy);
  }

  /** Refuses all further statements, and waits until the server has answered the current one. */
  async stop(): Promise<void> {
    this.endedBy ??= new Error('The connection has been taken back');
    await this.last;
  }

  remove(): void {
    this.connection.query = this.query;
  }

  private async run(statement: Statement): Promise<unknown[]> {
    const [sql] = statement;
    if ((typeof sql === 'string' ? sql : sql.sql) === 'ROLLBACK') return this.send(statement);
    if (this.endedBy) throw this.endedBy;
    const results = await this.send(statement).catch((error: Error) => this.failed(error));
    // The work must not go on with a reply that came after its deadline.
    if (this.endedBy) throw this.endedBy;
    return results;
  }

  /** Which errors end a transaction depends on the server and its settings, so we ask it. */
  private async failed(error: Error): Promise<never> {
    this.work.onError(error);
    if (this.work.isInTransaction()) {
      try {
        const [{ serverStatus }] = (await this.send(['DO 0'])) as [{ serverStatus: number }];
        if (!(serverStatus & SERVER_STATUS_IN_TRANS)) this.endedBy ??= error;
      } catch (lost) {
        this.endedBy ??= lost as Error;
      }
    }
    throw error;
  }

  private send(statement: Statement): Promise<unknown[]> {
    return new Promise((resolve, reject) => {
      this.query.call(
        this.connection,
        ...statement,
        (error: Error | null, ...results: unknown[]) => (error ? reject(error) : resolve(results)),
      );
    });
  }
}
