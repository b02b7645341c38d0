import { type DriverError, type Failure, isSocketError } from '../failure.js';

/** By SQLSTATE, or by its class: the first two characters. */
const FAILURES = new Map<string, Failure>([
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
  return FAILURES.get(code) ?? FAILURES.get(code.slice(0, 2));
}
