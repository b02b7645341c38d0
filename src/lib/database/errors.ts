import { mysqlFailure } from './mysql/errors.js';
import { postgresFailure } from './postgres/errors.js';
import type { DriverError, Failure } from './failure.js';

/** The database gave no connection, or no reply in time. */
export class DatabaseUnavailableError extends Error {}

/** TypeORM wraps the error of a statement, but not that of a connection that could not be opened. */
function driverError(error: unknown): DriverError {
  const given: DriverError & { driverError?: DriverError } = Object(error);
  return given.driverError ?? given;
}

/** The two drivers' codes have nothing in common, so we need not know which one threw. */
function failureOf(error: unknown): Failure | undefined {
  return mysqlFailure(driverError(error)) ?? postgresFailure(driverError(error));
}

export function hasCode(error: unknown, code: string): boolean {
  return driverError(error).code === code;
}

/** Whether the whole transaction is worth running again at once. */
export function isConflict(error: unknown): boolean {
  return failureOf(error) === 'conflict';
}

export function isReadOnlyRefusal(error: unknown): boolean {
  return failureOf(error) === 'read-only';
}

/** Whether the failure says nothing about the statement, so that a later try may work. */
export function isUnavailable(error: unknown): boolean {
  return error instanceof DatabaseUnavailableError || failureOf(error) !== undefined;
}
