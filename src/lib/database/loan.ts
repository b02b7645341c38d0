import type { DataSource, QueryRunner } from 'typeorm';
import { DeadlineError, withDeadline } from '../support/deadline.js';
import { close, type DriverConnection } from './driver-pool.js';
import { isReadOnlyRefusal, MysqlUnavailableError } from './mysql-errors.js';
import type { PoolMonitor } from './pool-monitor.js';
import { LOCK_WAITS, type SessionSettings, shortenLockWaits } from './session-settings.js';
import { StatementGuard } from './statement-guard.js';

/** An unfit connection makes the pool drop all that it has, so the second is normally fit. */
const MOST_CONNECTIONS_TRIED = 4;
/** By now the server has ended any wait for a lock. MySQL looks for such waits once a second. */
const LOCK_WAIT_ENDS_MS = (LOCK_WAITS.row + 1) * 1000 + 250;

export type Work<T> = (runner: QueryRunner, guard: StatementGuard) => Promise<T>;

interface Borrowed {
  runner: QueryRunner;
  connection: DriverConnection;
}

/** One use of one connection of the pool. The deadline covers the wait for the connection too. */
export class Loan {
  private borrowed: Borrowed | undefined;
  private guard: StatementGuard | undefined;
  private restoreLockWaits: (() => Promise<void>) | undefined;
  private hasBegun = false;
  private isLate = false;

  constructor(
    private readonly dataSource: DataSource,
    private readonly monitor: PoolMonitor,
    private readonly deadlineMs: number,
  ) {}

  /** For a statement that carries its own time limit. */
  toRead<T>(work: (runner: QueryRunner) => Promise<T>): Promise<T> {
    return this.withinDeadline(async () => {
      const { runner } = await this.borrowFit();
      this.begin();
      return work(runner);
    });
  }

  toWrite<T>(work: Work<T>): Promise<T> {
    return this.withinDeadline(async () => {
      const { runner, connection, lockWaits } = await this.borrowFit();
      this.restoreLockWaits = await shortenLockWaits(connection, lockWaits);
      this.begin();
      this.guard = new StatementGuard(connection, {
        isInTransaction: () => runner.isTransactionActive,
        onError: (error) => isReadOnlyRefusal(error) && this.monitor.writeWasRefused(connection),
      });
      return work(runner, this.guard);
    });
  }

  private async withinDeadline<T>(attempt: () => Promise<T>): Promise<T> {
    let isFit = true;
    try {
      return await withDeadline(attempt(), this.deadlineMs, 'MySQL');
    } catch (error) {
      this.isLate = error instanceof DeadlineError;
      isFit = this.hasBegun && !this.isLate;
      if (isFit) throw error;
      throw new MysqlUnavailableError((error as Error).message, { cause: error });
    } finally {
      if (this.borrowed) void this.giveBack(this.borrowed, isFit);
    }
  }

  private async borrowFit(): Promise<Borrowed & SessionSettings> {
    for (let tried = 0; tried < MOST_CONNECTIONS_TRIED; tried++) {
      const runner = this.dataSource.createQueryRunner();
      const connection: DriverConnection = await runner.connect();
      if (!this.isLate) {
        this.borrowed = { runner, connection };
        const settings = await this.monitor.check(connection);
        if (settings) return { runner, connection, ...settings };
        this.borrowed = undefined;
      }
      await runner.release();
      if (this.isLate) break;
    }
    throw new Error('The pool gave no connection that is fit to use');
  }

  private begin(): void {
    if (this.isLate) throw new Error('Nobody waits for this connection any more');
    this.hasBegun = true;
  }

  /**
   * Hanging up does not end a statement that waits for a lock. So a late write keeps its place in
   * the pool until the server has ended it, and the server never has more of our threads than that.
   */
  private async giveBack({ runner, connection }: Borrowed, isFit: boolean): Promise<void> {
    const settle = (step: Promise<void>): Promise<void> =>
      withDeadline(step, LOCK_WAIT_ENDS_MS, 'MySQL');
    try {
      if (this.guard) await settle(this.guard.stop());
      if (!isFit || runner.isTransactionActive) return close(connection);
      this.guard?.remove();
      if (this.restoreLockWaits) await settle(this.restoreLockWaits());
    } catch {
      close(connection);
    } finally {
      await runner.release();
    }
  }
}
