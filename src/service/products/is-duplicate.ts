import { QueryFailedError } from 'typeorm';

/** Whether a statement failed on a unique key. */
export function isDuplicate(error: unknown): boolean {
  return error instanceof QueryFailedError && error.driverError.code === 'ER_DUP_ENTRY';
}
