import { ROW_WAIT_MS, type SessionSettings } from '../dialect.js';
import { type DriverConnection, type DriverPool, send } from './driver-pool.js';

/** How long the server lets a statement wait for a lock, in seconds. */
export interface LockWaits {
  /** For a row that another transaction has locked. */
  row: number;
  /** For a table that is being altered, or for the global read lock of a backup. */
  table: number;
}

export interface MysqlSettings extends SessionSettings {
  lockWaits: LockWaits;
}

/**
 * The longest that our writes wait. By default, a row wait lasts 50 s, and a table wait lasts a day
 * on MariaDB or a year on MySQL.
 */
const LOCK_WAITS: LockWaits = { row: ROW_WAIT_MS / 1000, table: 1 };

/** MariaDB reads the first comment and skips the second; MySQL does the opposite. */
const variable = (name: string): string =>
  `/*M! @@SESSION.tx_${name} */ /*!50700 @@SESSION.transaction_${name} */`;
const ISOLATION = variable('isolation');

/**
 * Without autocommit, or with `completion_type=CHAIN`, a connection goes back to the pool inside
 * a transaction. Its next user would read from that transaction's old snapshot.
 */
const MAKE_CURRENT = `SET autocommit = 1, completion_type = 'NO_CHAIN',
  ${ISOLATION} = REPLACE(${ISOLATION}, 'UNCOMMITTED', 'COMMITTED')`;

export const IS_WRITABLE = `CONCAT(@@read_only, @@innodb_read_only, ${variable('read_only')})
  REGEXP '^(0|OFF)+$'`;

const READ_SETTINGS = `SELECT
  ${IS_WRITABLE} AS writable,
  @@autocommit AND @@completion_type = 'NO_CHAIN' AND ${ISOLATION} <> 'READ-UNCOMMITTED' AS current,
  @@innodb_lock_wait_timeout AS rowWait, @@lock_wait_timeout AS tableWait`;

type SettingsRow = Record<'writable' | 'current' | 'rowWait' | 'tableWait', number | string>;

export async function readSettings(connection: DriverConnection): Promise<MysqlSettings> {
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
export function keepSessionsCurrent(pool: DriverPool): void {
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
export async function shortenLockWaits(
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
