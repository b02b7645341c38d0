/** MySQL gave no connection, or no reply in time. */
export class MysqlUnavailableError extends Error {}

/** Another transaction was in the way. `ER_CHECKREAD` comes from MariaDB's snapshot isolation. */
const CONFLICTS = ['ER_LOCK_DEADLOCK', 'ER_CHECKREAD'];
/** Errors 1290, 1792 and 1836. */
const READ_ONLY_REFUSALS = [
  'ER_OPTION_PREVENTS_STATEMENT',
  'ER_CANT_EXECUTE_IN_READ_ONLY_TRANSACTION',
  'ER_READ_ONLY_MODE',
];
/** Failures that say nothing about the statement, so that a later try may work. */
const PASSING_FAILURES = new Set([
  ...CONFLICTS,
  ...READ_ONLY_REFUSALS,
  'ER_LOCK_WAIT_TIMEOUT',
  'ER_QUERY_INTERRUPTED',
  'ER_QUERY_TIMEOUT',
  'ER_SERVER_SHUTDOWN',
]);
/** The same for MariaDB's own errors, which mysql2 has no names for: killed, and out of time. */
const PASSING_MARIADB_FAILURES = new Set([1927, 1969]);

interface DriverError {
  code?: string;
  errno?: number;
  fatal?: boolean;
}

/** TypeORM wraps the error of a statement, but not that of a connection that could not be opened. */
function driverError(error: unknown): DriverError {
  const given: DriverError & { driverError?: DriverError } = Object(error);
  return given.driverError ?? given;
}

export function hasCode(error: unknown, code: string): boolean {
  return driverError(error).code === code;
}

/** Whether the whole transaction is worth running again at once. */
export function isConflict(error: unknown): boolean {
  return CONFLICTS.some((code) => hasCode(error, code));
}

/** Takes the driver's own error, before TypeORM has wrapped it. */
export function isReadOnlyRefusal({ code = '' }: Error & DriverError): boolean {
  return READ_ONLY_REFUSALS.includes(code);
}

export function isUnavailable(error: unknown): boolean {
  if (error instanceof MysqlUnavailableError) return true;
  const { code = '', errno = 0, fatal = false } = driverError(error);
  return fatal || PASSING_FAILURES.has(code) || PASSING_MARIADB_FAILURES.has(errno);
}
