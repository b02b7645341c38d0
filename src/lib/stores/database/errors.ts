import { mysqlFailure } from './mysql/errors.js';
import { postgresFailure } from './postgres/errors.js';
import { type DriverError, type Failure, isSocketError } from './failure.js';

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
