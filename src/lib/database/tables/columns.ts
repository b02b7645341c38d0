import { isUint8Array } from 'node:util/types';
import { digitsOf } from '../../support/digits-of.js';

/** Values are told apart by this many characters at their start. */
export const MAX_VALUE_LENGTH = 100;

/** How the values of a column are written as text, alike by the app and by a trigger. */
export interface Spelling {
  /** Gives nothing if the database would first convert the value in a way that we do not follow. */
  of(value: unknown): string | undefined;
  /** The same in SQL. */
  sql(column: string): string;
}

export const matching =
  (pattern: RegExp): Spelling['of'] =>
  (value) =>
    typeof value === 'string' && pattern.test(value) ? value : undefined;

export const spellInteger: Spelling['of'] = (value) => {
  const text = String(typeof value === 'boolean' ? Number(value) : value);
  const isExact = typeof value !== 'number' || Number.isSafeInteger(value);
  return isExact ? digitsOf(text) : undefined;
};

/** A number is no text: MySQL would compare it as a number, and 7 equals `007` and `7 up`. */
export const spellText = matching(/^/);

export const spellDate = matching(/^\d{4}-\d\d-\d\d$/);

/** Prisma gives a Uint8Array, and the drivers a Buffer, which is one too. */
export const spellBytes: Spelling['of'] = (value) =>
  isUint8Array(value) ? Buffer.from(value).toString('hex') : undefined;
