import { DeadlineError } from '../support/deadline.js';
import { mysqlFailure } from './mysql/errors.js';
import { postgresFailure } from './postgres/errors.js';
import type { DriverError, Failure } from './failure.js';
import { prismaFailure } from './prisma-errors.js';

/** The database gave no connection, or no reply in time. */
export class DatabaseUnavailableError extends Error {}

/**
 * The properties in which ORMs keep the driver's error. If an ORM keeps it in `cause`,
 * `isDatabaseFailure` finds it there.
 */
interface OrmError extends DriverError {
  name?: string;
  /** TypeORM. */
  driverError?: DriverError;
  /** Sequelize. */
  parent?: DriverError;
  /** Prisma keeps only a description of it, as the cause of its adapter's error. */
  meta?: { driverAdapterError?: { cause?: DriverError } };
  cause?: DriverError;
}

/** ORMs wrap some of the driver's errors, and pass on others as they are. */
function driverError(error: unknown): DriverError {
  const given: OrmError = Object(error);
  if (given.name === 'DriverAdapterError') return given.cause ?? given;
  if (String(given.name).startsWith('Sequelize')) return given.parent ?? given;
  return given.driverError ?? given.meta?.driverAdapterError?.cause ?? given;
}

/** The drivers' error codes do not overlap, so we need not know which driver threw the error. */
function failureOf(error: unknown): Failure | undefined {
  const inner = driverError(error);
  return mysqlFailure(inner) ?? postgresFailure(inner) ?? prismaFailure(inner);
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

/** Whether a statement, or a login, got no answer. */
export function isSilence(error: unknown): boolean {
  return error instanceof DeadlineError || failureOf(error) === 'lost';
}

export function isReadOnlyRefusal(error: unknown): boolean {
  return failureOf(error) === 'read-only';
}

/** Whether the failure was not caused by the statement itself, so that a later try may work. */
export function isUnavailable(error: unknown): boolean {
  return error instanceof DatabaseUnavailableError || failureOf(error) !== undefined;
}
