import type { DriverError, Failure } from './failure.js';

/** For these failures, Prisma gives a name of its own in place of the driver's code. */
const FAILURES = new Map<string | undefined, Failure>([
  ['DatabaseNotReachable', 'lost'],
  ['ConnectionClosed', 'lost'],
  ['SocketTimeout', 'lost'],
  ['TooManyConnections', 'busy'],
  ['TransactionWriteConflict', 'conflict'],
]);

/**
 * The message is checked too, because P2028 is also the code for a bug in the app: using a
 * transaction that has ended.
 */
const TRANSACTION_TIMEOUT = /Unable to start a transaction|on an expired transaction/;

export function prismaFailure({ kind, code, message = '' }: DriverError): Failure | undefined {
  return code === 'P2028' && TRANSACTION_TIMEOUT.test(message) ? 'busy' : FAILURES.get(kind);
}
