import type { Borrowed } from '../adapter.js';
import { type Dialect, type DriverSession, ROW_WAIT_MS, type SessionSettings } from '../dialect.js';
import type { StatementGuard } from '../statement-guard.js';
import { methodOf } from '../unheard.js';
import {
  close,
  type DriverConnection,
  type DriverPool,
  dropConnections,
  isDropped,
  send,
} from './driver-pool.js';
import { IS_WRITABLE, MYSQL_SQL, sessionVariable } from './sql.js';

/** The flag in an OK packet's status that says a transaction is open. */
const SERVER_STATUS_IN_TRANS = 1;

/** Comments and quoted text, so that they are skipped, and what `endOfMainSelect` looks for. */
const TOKENS =
  /\/\*.*?\*\/|(?:#|--\s)[^\n]*|(['"`])(?:\\.|(?!\1).)*\1|\bAS\s*\(|\bSELECT\b|[()]/gis;

type Statement = [sql: string | { sql: string }, parameters?: unknown];
/** Sends a statement straight to the driver, without the guard. */
type Send = (statement: Statement) => Promise<unknown[]>;

export const MYSQL: Dialect = {
  title: 'MySQL',
  sql: MYSQL_SQL,
  sessionOn: (driver) => new MysqlSession(driver),
  isInPool: (connection, pool) => (connection as Partial<DriverConnection>).config?.pool === pool,
};

class MysqlSession implements DriverSession {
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

/** How long the server lets a statement wait for a lock, in seconds. */
interface LockWaits {
  /** For a row that another transaction has locked. */
  row: number;
  /** For a table that is being altered, or for the global read lock of a backup. */
  table: number;
}

interface MysqlSettings extends SessionSettings {
  lockWaits: LockWaits;
}

/**
 * The longest that our writes wait. By default, a row wait lasts 50 s, and a table wait lasts a day
 * on MariaDB or a year on MySQL.
 */
const LOCK_WAITS: LockWaits = { row: ROW_WAIT_MS / 1000, table: 1 };

const ISOLATION = sessionVariable('isolation');

/**
 * Without autocommit, or with `completion_type=CHAIN`, a connection goes back to the pool inside
 * a transaction. Its next user would read from that transaction's old snapshot.
 */
const MAKE_CURRENT = `SET autocommit = 1, completion_type = 'NO_CHAIN',
  ${ISOLATION} = REPLACE(${ISOLATION}, 'UNCOMMITTED', 'COMMITTED')`;

const READ_SETTINGS = `SELECT
  ${IS_WRITABLE} AS writable,
  @@autocommit AND @@completion_type = 'NO_CHAIN' AND ${ISOLATION} <> 'READ-UNCOMMITTED' AS current,
  @@innodb_lock_wait_timeout AS rowWait, @@lock_wait_timeout AS tableWait`;

type SettingsRow = Record<'writable' | 'current' | 'rowWait' | 'tableWait', number | string>;

async function readSettings(connection: DriverConnection): Promise<MysqlSettings> {
  const [row] = await send<[SettingsRow]>(connection, READ_SETTINGS);
  return {
    isReadOnly: Number(row.writable) === 0,
    isCurrent: Number(row.current) === 1,
    lockWaits: { row: Number(row.rowWait), table: Number(row.tableWait) },
  };
}

const preparedPools = new WeakSet<DriverPool>();

/**
 * Runs `MAKE_CURRENT` on every new connection of the pool, because the host's loaders may use any
 * of them.
 */
function keepSessionsCurrent(pool: DriverPool): void {
  if (preparedPools.has(pool)) return;
  preparedPools.add(pool);
  pool.on(pool.config.resetOnRelease ? 'acquire' : 'connection', (connection: DriverConnection) => {
    // If this fails, `readSettings` shows it.
    connection.query(MAKE_CURRENT, () => undefined);
  });
}

/**
 * Shortens the session's lock waits to `LOCK_WAITS`, and returns a function that restores the
 * host's values. No statement is sent if the waits are already short enough.
 */
async function shortenLockWaits(
  run: (sql: string) => Promise<unknown>,
  own: LockWaits,
): Promise<() => Promise<void>> {
  const row = Math.min(own.row, LOCK_WAITS.row);
  const table = Math.min(own.table, LOCK_WAITS.table);
  const set = async (waits: LockWaits): Promise<void> => {
    if (row === own.row && table === own.table) return;
    await run(`SET innodb_lock_wait_timeout = ${waits.row}, lock_wait_timeout = ${waits.table}`);
  };
  await set({ row, table });
  return () => set(own);
}
