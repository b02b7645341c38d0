import { QueryFailedError } from 'typeorm';

/** MySQL gave no connection, or no reply in time. */
export class MysqlUnavailableError extends Error {}

/** Failures that say nothing about the statement, so that a later try may work. */
const PASSING_FAILURES = new Set([
  'ER_LOCK_DEADLOCK',
  'ER_LOCK_WAIT_TIMEOUT',
  'ER_OPTION_PREVENTS_STATEMENT',
  'ER_QUERY_INTERRUPTED',
  'ER_SERVER_SHUTDOWN',
]);
/** MariaDB's "connection was killed", for which mysql2 has no name. */
const CONNECTION_KILLED = 1927;

interface DriverError {
  code?: string;
  errno?: number;
  fatal?: boolean;
}

function driverError(error: unknown): DriverError {
  return error instanceof QueryFailedError ? error.driverError : {};
}

export function hasCode(error: unknown, code: string): boolean {
  return driverError(error).code === code;
}

export function isUnavailable(error: unknown): boolean {
  if (error instanceof MysqlUnavailableError) return true;
  const { code = '', errno, fatal = false } = driverError(error);
  return fatal || errno === CONNECTION_KILLED || PASSING_FAILURES.has(code);
}
