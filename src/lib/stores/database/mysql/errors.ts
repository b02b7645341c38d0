import type { DriverError, Failure } from '../failure.js';

const FAILURES = new Map<string | number | undefined, Failure>([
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

export function mysqlFailure({ code, errno, fatal }: DriverError): Failure | undefined {
  return FAILURES.get(code) ?? FAILURES.get(errno) ?? (fatal ? 'lost' : undefined);
}
