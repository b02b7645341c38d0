import type { Borrowed } from '../adapter.js';
import type { DriverSession, SessionSettings } from '../dialect.js';
import type { StatementGuard } from '../statement-guard.js';
import { methodOf } from '../unheard.js';
import { close, type DriverConnection, dropConnections, isDropped } from './driver-pool.js';
import {
  keepSessionsCurrent,
  type MysqlSettings,
  readSettings,
  shortenLockWaits,
} from './session-settings.js';

/** The flag in an OK packet's status that says a transaction is open. */
const SERVER_STATUS_IN_TRANS = 1;

/** Comments and quoted text, so that they are skipped, and what `endOfMainSelect` looks for. */
const TOKENS =
  /\/\*.*?\*\/|(?:#|--\s)[^\n]*|(['"`])(?:\\.|(?!\1).)*\1|\bAS\s*\(|\bSELECT\b|[()]/gis;

type Statement = [sql: string | { sql: string }, parameters?: unknown];
/** Sends a statement straight to the driver, without the guard. */
type Send = (statement: Statement) => Promise<unknown[]>;

export class MysqlSession implements DriverSession {
  /**
   * Always false: mysql2 marks every error of a broken connection as fatal, so the errors show it.
   */
  readonly isLost = false;
  private readonly connection: DriverConnection;
  private settings: MysqlSettings | undefined;
  private undo: (() => Promise<void>) | undefined;

  constructor({ connection }: Borrowed['driver']) {
    this.connection = connection as DriverConnection;
    keepSessionsCurrent(this.connection.config.pool);
  }

  get isDropped(): boolean {
    return isDropped(this.connection);
  }

  get keepsSettings(): boolean {
    return !this.connection.config.pool.config.resetOnRelease;
  }

  async readSettings(): Promise<SessionSettings> {
    return (this.settings = await readSettings(this.connection));
  }

  limitRead(select: string, ms: number): string {
    const hintAt = endOfMainSelect(select);
    if (hintAt === undefined) return select;
    // MariaDB runs the first comment and skips the second; MySQL does the opposite.
    return (
      `/*M! SET STATEMENT max_statement_time=${ms / 1000} FOR */ ${select.slice(0, hintAt)} ` +
      `/*+ MAX_EXECUTION_TIME(${Math.ceil(ms)}) */${select.slice(hintAt)}`
    );
  }

  async limitWrites(ms: number, guard: StatementGuard): Promise<void> {
    const { connection } = this;
    const query = methodOf(connection, 'query');
    const send: Send = (statement) =>
      new Promise((resolve, reject) => {
        query.call(connection, ...statement, (error: Error | null, ...results: unknown[]) =>
          error ? reject(error) : resolve(results),
        );
      });
    const restoreLockWaits =
      ms === Infinity
        ? undefined
        : await shortenLockWaits((sql) => send([sql]), this.settings!.lockWaits);
    this.addGuard(guard, send);
    this.undo = async () => {
      // Remove the guard last. Otherwise a late statement of the work could get through.
      await restoreLockWaits?.();
      connection.query = query;
    };
  }

  async restore(): Promise<void> {
    const { undo } = this;
    this.undo = undefined;
    await undo?.();
  }

  close(): void {
    close(this.connection);
  }

  dropPool(): void {
    dropConnections(this.connection.config.pool);
  }

  /** Replaces the driver's `query` method, so that every statement goes through the guard. */
  private addGuard(guard: StatementGuard, send: Send): void {
    const { connection } = this;
    const { query } = connection;
    // Which errors end a transaction depends on the server and its settings, so we ask it.
    const endsTransaction = async (): Promise<boolean> => {
      const [{ serverStatus }] = (await send(['DO 0'])) as [{ serverStatus: number }];
      return !(serverStatus & SERVER_STATUS_IN_TRANS);
    };
    connection.query = (...args) => {
      const done = args.at(-1);
      // Only a stream has no callback.
      if (typeof done !== 'function') return query.apply(connection, args);
      const statement = args.slice(0, -1) as Statement;
      const sql = typeof statement[0] === 'string' ? statement[0] : statement[0].sql;
      void guard.pass({ sql, send: () => send(statement), endsTransaction }).then(
        (results) => done(null, ...results),
        (error: unknown) => done(error),
      );
      return undefined;
    };
  }
}

/** MySQL heeds the hint only after the first SELECT that is not inside a `WITH name AS (…)`. */
function endOfMainSelect(sql: string): number | undefined {
  let depth = 0;
  for (const { 0: token, index } of sql.matchAll(TOKENS)) {
    if (/^AS/i.test(token) || (depth > 0 && token === '(')) depth++;
    else if (depth > 0 && token === ')') depth--;
    else if (depth === 0 && /^SELECT/i.test(token)) return index + token.length;
  }
  return undefined;
}
