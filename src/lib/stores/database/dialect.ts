import type { Borrowed } from './adapter.js';
import type { OwnSql } from './own-sql.js';
import type { StatementGuard } from './statement-guard.js';

/**
 * When a time limit passes, the server sends an error. If that error has not arrived this long
 * after the limit, the connection counts as dead.
 */
export const REFUSAL_MS = 250;
/** The longest that our writes wait for a row that another transaction has locked. */
export const ROW_WAIT_MS = 2000;

/** What differs between MySQL and PostgreSQL, and between their drivers. */
export interface Dialect {
  /** The server's name, for messages. */
  readonly title: string;
  readonly sql: OwnSql;
  sessionOn(driver: Borrowed['driver']): DriverSession;
  isInPool(connection: object, pool: object): boolean;
}

export interface SessionSettings {
  isReadOnly: boolean;
  /**
   * True if each statement outside a transaction sees the latest committed rows, and commits by
   * itself.
   */
  isCurrent: boolean;
}

/** The things that only the driver can do to one connection. */
export interface DriverSession {
  /** Whether the pool will close this connection instead of lending it again. */
  readonly isDropped: boolean;
  /** Whether the connection broke in a way that the errors of later statements may not show. */
  readonly isLost: boolean;
  /** False if the pool resets its sessions, which brings the server's defaults back. */
  readonly keepsSettings: boolean;
  readSettings(): Promise<SessionSettings>;
  /** Makes the server end the SELECT after `ms`. Returns the SQL to send. */
  limitRead(select: string, ms: number): string;
  /** Makes the server end long waits, unless `ms` is `Infinity`. Sends every statement through the guard. */
  limitWrites(ms: number, guard: StatementGuard): Promise<void>;
  /** Undoes our changes to the session. Rejects if that cannot be done. */
  restore(): Promise<void>;
  close(): void;
  /**
   * Makes the pool replace all its connections, including those that only the host has used. Idle
   * connections close now. A busy one finishes its work, and closes when it is released.
   */
  dropPool(): void;
}
