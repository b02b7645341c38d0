import type { Borrowed } from '../adapter.js';
import { boundaryOf } from '../boundaries.js';
import { type DriverSession, REFUSAL_MS, ROW_WAIT_MS, type SessionSettings } from '../dialect.js';
import type { DriverError } from '../failure.js';
import type { StatementGuard } from '../statement-guard.js';
import {
  close,
  dropConnections,
  isDropped,
  type PgClient,
  type PgPool,
  type PgResult,
  preparePool,
} from './driver-pool.js';
import { postgresFailure } from './errors.js';

/** "The transaction is aborted": an earlier statement failed, and no savepoint has undone that. */
const ABORTED = '25P02';
const INTERNAL_ERRORS = 'XX';
/** Under a SERIALIZABLE default, the heartbeat's reads would make the host's writes fail. */
const READ_COMMITTED = 'SET TRANSACTION ISOLATION LEVEL READ COMMITTED';

/**
 * A pooler in transaction mode gives each transaction to any server process, so a session's setting
 * would miss our statement and reach another client's. Every limit is therefore a `SET LOCAL`, which
 * ends with its transaction. While the connection is lent, we add them to whatever starts one.
 */
export class PostgresSession implements DriverSession {
  readonly keepsSettings = true;
  /** The server has ended the session, or the pool's `query_timeout` has left it busy. */
  isLost = false;
  private readonly client: PgClient;
  private readonly pool: PgPool;
  /** The driver's `query`, which ours replaces during a loan. */
  private query: PgClient['query'] | undefined;
  private limits = '';
  private isInTransaction = false;
  private lastFailure: Error | undefined;

  constructor({ connection, pool }: Borrowed['driver']) {
    this.client = connection as PgClient;
    this.pool = pool as PgPool;
    preparePool(this.pool);
    // After this event TypeORM refuses the next statement itself, with an error that hides the cause.
    this.client.on('error', () => (this.isLost = true));
  }

  get isDropped(): boolean {
    return isDropped(this.client);
  }

  /** PostgreSQL has no session without autocommit, and none that reads uncommitted rows. */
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
        // A savepoint could undo a deadlock, but the same work would then run into the next one.
        endsTransaction: (error) => ['conflict', 'lost'].includes(postgresFailure(error) ?? ''),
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
      `SET LOCAL statement_timeout = ${Math.ceil(ms)}; SET LOCAL lock_timeout = ${ROW_WAIT_MS}; ` +
      `SET LOCAL idle_in_transaction_session_timeout = ${Math.ceil(ms) + REFUSAL_MS}`;
    const { client } = this;
    const query = (this.query = client.query);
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

    // A statement with parameters must travel alone.
    await this.sendLimited('BEGIN ISOLATION LEVEL READ COMMITTED');
    const result = await this.send(sql, parameters).catch(async (error: unknown) => {
      await this.sendLimited('ROLLBACK').catch(() => undefined);
      throw error;
    });
    await this.sendLimited('COMMIT');
    return result;
  }

  /** After a failure the server refuses every statement without saying why, so we repeat the cause. */
  private async sendInTransaction(sql: string, parameters?: unknown[]): Promise<PgResult> {
    try {
      return await this.send(sql, parameters);
    } catch (error) {
      if ((error as DriverError).code !== ABORTED) this.lastFailure = error as Error;
      throw this.lastFailure ?? error;
    }
  }

  /**
   * COMMIT can fail for certain here: on a deferred constraint, or as a serialization failure. And
   * after a failed statement it rolls back, and says so without any error.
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

  /** A message with several statements has several results. The last is the caller's. */
  private async send(sql: string, parameters?: unknown[]): Promise<PgResult> {
    const query = this.query ?? this.client.query;
    try {
      const results = (await query.call(this.client, sql, parameters)) as PgResult | PgResult[];
      return Array.isArray(results) ? results.at(-1)! : results;
    } catch (error) {
      this.isLost ||= postgresFailure(error as DriverError) === 'lost';
      throw error;
    }
  }
}

/** Only an error from a healthy server does. One that is failing may have written the commit first. */
function provesRollback(error: DriverError): boolean {
  if (!error.severity) return false;
  const failure = postgresFailure(error);
  return failure === undefined ? !error.code?.startsWith(INTERNAL_ERRORS) : failure === 'conflict';
}
