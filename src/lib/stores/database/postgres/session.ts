import type { Borrowed } from '../adapter.js';
import { boundaryOf } from '../boundaries.js';
import {
  type Dialect,
  type DriverSession,
  REFUSAL_MS,
  ROW_WAIT_MS,
  type SessionSettings,
} from '../dialect.js';
import { type DriverError, GAVE_UP, postgresFailure } from '../errors.js';
import type { StatementGuard } from '../statement-guard.js';
import { methodOf } from '../unheard.js';
import {
  close,
  dropConnections,
  isDropped,
  type PgClient,
  type PgPool,
  type PgResult,
  preparePool,
} from './driver-pool.js';
import { POSTGRES_SQL } from './sql.js';

/** "The transaction is aborted": an earlier statement failed, and no savepoint has undone that. */
const ABORTED = '25P02';
const INTERNAL_ERRORS = 'XX';
/** Under a SERIALIZABLE default, the heartbeat's reads would make the host's writes fail. */
const READ_COMMITTED = 'SET TRANSACTION ISOLATION LEVEL READ COMMITTED';

export const POSTGRES: Dialect = {
  title: 'PostgreSQL',
  sql: POSTGRES_SQL,
  sessionOn: (driver) => new PostgresSession(driver),
  isInPool: (connection, pool) => (pool as PgPool)._clients.includes(connection as PgClient),
};

/**
 * A pooler in transaction mode, such as PgBouncer, may run each transaction on a different server
 * process. A session setting could then miss our statement and affect another client's. Every limit
 * is therefore a `SET LOCAL`, which ends with its transaction. While the connection is lent, we add
 * the limits to each statement that starts a transaction.
 */
class PostgresSession implements DriverSession {
  readonly keepsSettings = true;
  /**
   * True if the server has ended the session, or if the pool's `query_timeout` has given up on a
   * statement that may still be running.
   */
  isLost = false;
  private readonly client: PgClient;
  private readonly pool: PgPool;
  /** The driver's `query`, which ours replaces while the connection is lent. */
  private query: PgClient['query'] | undefined;
  private limits = '';
  private isInTransaction = false;
  private lastFailure: Error | undefined;

  constructor({ connection, pool }: Borrowed['driver']) {
    this.client = connection as PgClient;
    this.pool = pool as PgPool;
    preparePool(this.pool);
    // After this event TypeORM refuses the next statement itself, with an error that hides the
    // cause.
    this.client.on('error', () => (this.isLost = true));
  }

  get isDropped(): boolean {
    return isDropped(this.client);
  }

  /**
   * `isCurrent` is always true: PostgreSQL sessions always have autocommit, and never read
   * uncommitted rows.
   */
  async readSettings(): Promise<SessionSettings> {
    const { rows } = await this.send('SHOW transaction_read_only');
    return { isReadOnly: Object.values(rows[0]!)[0] === 'on', isCurrent: true };
  }

  limitRead(select: string, ms: number): string {
    this.intercept(ms, (sql, parameters) => this.sendLimited(sql, parameters));
    return select;
  }

  async limitWrites(ms: number, guard: StatementGuard): Promise<void> {
    this.intercept(Math.max(1, ms - REFUSAL_MS), (sql, parameters) =>
      guard.pass({
        sql,
        send: () =>
          boundaryOf(sql) === 'commit'
            ? this.commit(sql, guard)
            : this.sendLimited(sql, parameters),
        // A savepoint could recover from a deadlock, but the same work would then deadlock again.
        // So a conflict ends the whole transaction.
        endsTransaction: (error) => this.isLost || postgresFailure(error) === 'conflict',
      }),
    );
  }

  async restore(): Promise<void> {
    if (this.isInTransaction) throw new Error('A transaction was left open');
    if (this.query) this.client.query = this.query;
    this.query = this.lastFailure = undefined;
  }

  close(): void {
    close(this.client);
  }

  dropPool(): void {
    dropConnections(this.pool);
  }

  private intercept(ms: number, run: (sql: string, parameters?: unknown[]) => unknown): void {
    // The third limit frees the locks of an instance that freezes inside a transaction.
    this.limits =
      ms === Infinity
        ? ''
        : `SET LOCAL statement_timeout = ${Math.ceil(ms)}; SET LOCAL lock_timeout = ${ROW_WAIT_MS}; ` +
          `SET LOCAL idle_in_transaction_session_timeout = ${Math.ceil(ms) + REFUSAL_MS}`;
    const { client } = this;
    const query = (this.query = methodOf(client, 'query'));
    client.query = (...args) => {
      const [sql, parameters] = args;
      // The adapters send text and wait for a promise. Anything else is a stream or a cursor.
      const isPlain = typeof sql === 'string' && typeof args.at(-1) !== 'function';
      return isPlain ? run(sql, parameters as unknown[] | undefined) : query.apply(client, args);
    };
  }

  private async sendLimited(sql: string, parameters?: unknown[]): Promise<PgResult> {
    const boundary = boundaryOf(sql);
    if (boundary) this.isInTransaction = boundary === 'begin';
    if (boundary === 'begin') return this.send(`${sql}\n; ${this.limits}`);
    if (boundary || this.isInTransaction) return this.sendInTransaction(sql, parameters);
    // Statements in one message are one transaction, and the server commits it without us.
    if (!parameters?.length) return this.send(`${READ_COMMITTED}; ${this.limits}; ${sql}`);

    // A statement with parameters needs a message of its own, so it needs an explicit transaction.
    await this.sendLimited('BEGIN ISOLATION LEVEL READ COMMITTED');
    const result = await this.send(sql, parameters).catch(async (error: unknown) => {
      await this.sendLimited('ROLLBACK').catch(() => undefined);
      throw error;
    });
    await this.sendLimited('COMMIT');
    return result;
  }

  /**
   * After a failure, the server refuses every further statement of the transaction without saying
   * why. So we throw the original error again.
   */
  private async sendInTransaction(sql: string, parameters?: unknown[]): Promise<PgResult> {
    try {
      return await this.send(sql, parameters);
    } catch (error) {
      if ((error as DriverError).code !== ABORTED) this.lastFailure = error as Error;
      throw this.lastFailure ?? error;
    }
  }

  /**
   * On PostgreSQL, COMMIT can fail in ways that prove a rollback: a deferred constraint, or a
   * serialization failure. Also, after a failed statement, COMMIT raises no error and answers
   * `ROLLBACK`.
   */
  private async commit(sql: string, guard: StatementGuard): Promise<PgResult> {
    const result = await this.sendLimited(sql).catch((error: Error & DriverError) => {
      guard.mayHaveCommitted = !provesRollback(error);
      throw error;
    });
    if (result.command !== 'ROLLBACK') return result;
    guard.mayHaveCommitted = false;
    throw this.lastFailure ?? new Error('A statement failed, so the transaction was rolled back');
  }

  /**
   * A message with several statements has several results. The last one belongs to the caller's
   * statement.
   */
  private async send(sql: string, parameters?: unknown[]): Promise<PgResult> {
    const query = this.query ?? this.client.query;
    try {
      const results = (await query.call(this.client, sql, parameters)) as PgResult | PgResult[];
      return Array.isArray(results) ? results.at(-1)! : results;
    } catch (error) {
      const failure = error as DriverError;
      this.isLost ||= postgresFailure(failure) === 'lost' || failure.message === GAVE_UP;
      throw error;
    }
  }
}

/**
 * Only an error from a healthy server proves a rollback. A failing server may have written the
 * commit before it sent the error.
 */
function provesRollback(error: DriverError): boolean {
  if (!error.severity) return false;
  const failure = postgresFailure(error);
  return failure === undefined ? !error.code?.startsWith(INTERNAL_ERRORS) : failure === 'conflict';
}
