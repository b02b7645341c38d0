// Sorts the errors of both drivers, so that a caller can tell an outage from a faulty statement.

/** The kinds of failure that are not the statement's own fault. */
export type Failure =
  /** The transaction conflicted with another one, and the server rolled it back. */
  | 'conflict'
  | 'read-only'
  /** The server ended the statement because it took too long, or a resource had run out. */
  | 'busy'
  /** The connection is gone or was refused, or the server is going down. */
  | 'lost';

export interface DriverError {
  code?: string;
  message?: string;
  /** Only the MySQL drivers set these two. */
  errno?: number;
  fatal?: boolean;
  /** Only mysql2 sets this, on an error that the server sent. */
  sqlMessage?: string;
  /** Only pg sets this, on an error that the server sent. */
  severity?: string;
}

/** Node's own error from a socket or from DNS. A host with two addresses fails with one for each. */
function isSocketError(error: unknown): boolean {
  const { syscall, errors } = Object(error) as { syscall?: string; errors?: unknown };
  return syscall !== undefined || (Array.isArray(errors) && errors.some(isSocketError));
}

const MYSQL_FAILURES = new Map<string | number | undefined, Failure>([
  ['ER_LOCK_DEADLOCK', 'conflict'],
  // From MariaDB's snapshot isolation.
  ['ER_CHECKREAD', 'conflict'],
  // Errors 1290, 1792 and 1836.
  ['ER_OPTION_PREVENTS_STATEMENT', 'read-only'],
  ['ER_CANT_EXECUTE_IN_READ_ONLY_TRANSACTION', 'read-only'],
  ['ER_READ_ONLY_MODE', 'read-only'],
  ['ER_LOCK_WAIT_TIMEOUT', 'busy'],
  ['ER_QUERY_INTERRUPTED', 'busy'],
  ['ER_QUERY_TIMEOUT', 'busy'],
  ['ER_SERVER_SHUTDOWN', 'lost'],
  // Too many connections: to the server, and twice for one account.
  [1040, 'lost'],
  [1203, 'lost'],
  [1226, 'lost'],
  // MariaDB's own errors, which mysql2 has no names for: statement timeout, and connection killed.
  [1969, 'busy'],
  [1927, 'lost'],
]);

function mysqlFailure({ code, errno, fatal }: DriverError): Failure | undefined {
  return MYSQL_FAILURES.get(code) ?? MYSQL_FAILURES.get(errno) ?? (fatal ? 'lost' : undefined);
}

/** By SQLSTATE, or by its class: the first two characters. */
const POSTGRES_FAILURES = new Map<string, Failure>([
  // A serialization failure, and a deadlock.
  ['40001', 'conflict'],
  ['40P01', 'conflict'],
  ['25006', 'read-only'],
  // statement_timeout and lock_timeout.
  ['57014', 'busy'],
  ['55P03', 'busy'],
  // No disk or memory is left, or no connection.
  ['53', 'busy'],
  ['53300', 'lost'],
  // The session was idle in a transaction for too long, or the whole transaction took too long.
  ['25P03', 'lost'],
  ['25P04', 'lost'],
  // Connection failures, a shutdown or restart, and failures of the server's own system.
  ['08', 'lost'],
  ['57', 'lost'],
  ['58', 'lost'],
]);

/** pg's own errors have no code, so we match their messages. */
const LOST = /^(Connection terminated|timeout expired$|Client .* is not queryable$)/;
/** The pool's `query_timeout` has passed. The statement may still be running. */
export const GAVE_UP = 'Query read timeout';
const POOL_IS_FULL = 'timeout exceeded when trying to connect';
/**
 * PgBouncer sends 08P01 when the server is away. PostgreSQL sends the same code for two mistakes of
 * the app's: the wrong number of parameters, and a NUL character in a statement.
 */
const BAD_MESSAGE = /^(bind message|invalid message format|insufficient data left in message)/;

const connectionErrors = new WeakSet<object>();

/**
 * pg passes on a socket's error unchanged. `ECONNREFUSED` could also come from a loader's call to
 * another service, so it counts as a database failure only if we saw it come from the pool.
 */
export function noteConnectionError(error: unknown): void {
  if (isSocketError(error)) connectionErrors.add(Object(error));
}

export function postgresFailure(error: DriverError): Failure | undefined {
  const { code, message = '', severity } = error;
  if (connectionErrors.has(error) || LOST.test(message)) return 'lost';
  if (message === GAVE_UP || message === POOL_IS_FULL) return 'busy';
  if (!severity || typeof code !== 'string' || BAD_MESSAGE.test(message)) return undefined;
  return POSTGRES_FAILURES.get(code) ?? POSTGRES_FAILURES.get(code.slice(0, 2));
}

/** The database gave no connection, or no reply in time. */
export class DatabaseUnavailableError extends Error {
  static from(cause: unknown): DatabaseUnavailableError {
    if (cause instanceof DatabaseUnavailableError) return cause;
    // The error of a host with two addresses has no message.
    const { message, code } = cause as DriverError;
    return new DatabaseUnavailableError(message || code, { cause });
  }
}

/** Breakwater's own statements on a DataSource fail with TypeORM's wrapper around this. */
function driverError(error: unknown): DriverError {
  const given: DriverError & { driverError?: DriverError } = Object(error);
  return given.driverError ?? given;
}

/** The drivers' error codes do not overlap, so we need not know which driver threw the error. */
function failureOf(error: unknown): Failure | undefined {
  const inner = driverError(error);
  return mysqlFailure(inner) ?? postgresFailure(inner);
}

export function hasCode(error: unknown, code: string): boolean {
  return driverError(error).code === code;
}

/** Whether the whole transaction is worth running again at once. */
export function isConflict(error: unknown): boolean {
  return failureOf(error) === 'conflict';
}

export function isFromServer(error: unknown): boolean {
  const { severity, sqlMessage } = driverError(error);
  return (severity ?? sqlMessage) !== undefined;
}

/** Whether the driver has lost its connection, or could not open one. */
export function isLost(error: unknown): boolean {
  return failureOf(error) === 'lost';
}

/**
 * Like `isLost`, for an error that is known to come from a driver or a pool. A socket's error then
 * cannot be that of another service. A pool's own refusal, such as its timeout, is no such failure,
 * unless the pool says that it has failed to log in.
 */
export function isConnectionFailure(error: unknown): boolean {
  const { cause, parent } = Object(error) as Record<string, unknown>;
  return [error, cause, parent].some((one) => isLost(one) || isSocketError(one));
}

export function isReadOnlyRefusal(error: unknown): boolean {
  return failureOf(error) === 'read-only';
}

/** Whether the failure was not caused by the statement itself, so that a later try may work. */
export function isUnavailable(error: unknown): boolean {
  return error instanceof DatabaseUnavailableError || failureOf(error) !== undefined;
}
