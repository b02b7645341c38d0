import { DeadlineError, withDeadline } from '../../../support/deadline.js';
import type { Borrowed, Connection, Lender } from '../adapter.js';
import { type DriverSession, ROW_WAIT_MS } from '../dialect.js';
import { DatabaseUnavailableError, isReadOnlyRefusal, isUnavailable } from '../errors.js';
import { StatementGuard } from '../statement-guard.js';
import { borrowUnheard, unheard } from '../unheard.js';
import type { PoolMonitor } from './pool-monitor.js';

/**
 * A connection that fails its check makes the pool drop all its connections, so the second try
 * normally succeeds.
 */
const MOST_CONNECTIONS_TRIED = 4;
/** By now the server has ended any wait for a lock. MySQL looks for such waits once a second. */
const LOCK_WAIT_ENDS_MS = ROW_WAIT_MS + 1250;

export type Work<T> = (connection: Connection, guard: StatementGuard) => Promise<T>;

/** Only the app's statements are heard. */
type Whose = 'app' | 'ours';

interface InUse {
  borrowed: Borrowed;
  session: DriverSession;
}

/** One use of one connection of the pool. The deadline covers the wait for the connection too. */
export class TimedConnection {
  private inUse: InUse | undefined;
  private guard: StatementGuard | undefined;
  private hasBegun = false;
  private isLate = false;

  constructor(
    private readonly pool: Lender,
    private readonly monitor: PoolMonitor,
    private readonly deadlineMs: number,
  ) {}

  /** A read that runs into our own time limit counts as an outage. */
  read<Row>(select: string, parameters: unknown[], limitMs: number): Promise<Row[]> {
    return this.withinDeadline(async () => {
      const { borrowed, session } = await this.borrowFit('ours');
      this.begin();
      return borrowed.connection.query<Row>(session.limitRead(select, limitMs), parameters);
    }).catch((error: unknown) => {
      throw isUnavailable(error) ? DatabaseUnavailableError.from(error) : error;
    });
  }

  /** Our own statements around the work are never heard. */
  write<T>(work: Work<T>, whose: Whose): Promise<T> {
    return this.withinDeadline(async () => {
      const { borrowed, session } = await this.borrowFit(whose);
      const guard = new StatementGuard({
        isInTransaction: () => borrowed.isInTransaction,
        onError: (error) => isReadOnlyRefusal(error) && this.monitor.writeWasRefused(session),
      });
      await session.limitWrites(this.deadlineMs, guard);
      this.begin();
      this.guard = guard;
      if (whose === 'app') unheard.delete(borrowed.driver.connection);
      return work(borrowed.connection, guard);
    });
  }

  private async withinDeadline<T>(attempt: () => Promise<T>): Promise<T> {
    let isReusable = true;
    try {
      return await withDeadline(attempt(), this.deadlineMs, this.monitor.server.title);
    } catch (error) {
      this.isLate = error instanceof DeadlineError;
      isReusable = this.hasBegun && !this.isLate && !this.inUse?.session.isLost;
      if (isReusable) throw error;
      throw DatabaseUnavailableError.from(error);
    } finally {
      if (this.inUse) void this.giveBack(this.inUse, isReusable);
    }
  }

  private async borrowFit(whose: Whose): Promise<InUse> {
    const borrow = (): Promise<Borrowed> => this.pool.borrow();
    for (let tried = 0; tried < MOST_CONNECTIONS_TRIED; tried++) {
      const borrowed = await (whose === 'app' ? borrow() : borrowUnheard(borrow));
      unheard.add(borrowed.driver.connection);
      if (!this.isLate) {
        const inUse = (this.inUse = {
          borrowed,
          session: this.monitor.sessionOf(borrowed, this.pool),
        });
        const isFit = await this.monitor.isFit(inUse.session);
        // When the deadline passed, `withinDeadline` gave this connection back.
        if (this.isLate) break;
        if (isFit) return inUse;
        this.inUse = undefined;
      }
      await release(borrowed);
      if (this.isLate) break;
    }
    throw new Error('The pool gave no connection that is fit to use');
  }

  private begin(): void {
    if (this.isLate) throw new Error('Nobody waits for this connection any more');
    this.hasBegun = true;
  }

  /**
   * Closing a connection does not end a statement that waits for a lock. So a write that missed its
   * deadline keeps its connection until the server has ended the statement. This way the server
   * never runs more of our statements than the pool has connections.
   */
  private async giveBack({ borrowed, session }: InUse, isReusable: boolean): Promise<void> {
    const settle = (step: Promise<void>): Promise<void> =>
      withDeadline(step, LOCK_WAIT_ENDS_MS, this.monitor.server.title);
    try {
      if (this.guard) await settle(this.guard.stop());
      unheard.add(borrowed.driver.connection);
      if (!isReusable || session.isLost || borrowed.isInTransaction) return session.close();
      // After a read, `restore` sends no statement, so it needs no deadline.
      await (this.guard ? settle(session.restore()) : session.restore());
    } catch {
      session.close();
    } finally {
      await release(borrowed);
    }
  }
}

function release(borrowed: Borrowed): void | Promise<void> {
  unheard.delete(borrowed.driver.connection);
  return borrowed.release();
}
