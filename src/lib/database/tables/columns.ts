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

const matching =
  (pattern: RegExp): Spelling['of'] =>
  (value) =>
    typeof value === 'string' && pattern.test(value) ? value : undefined;

const INTEGER: Spelling = {
  of(value) {
    const text = String(typeof value === 'boolean' ? Number(value) : value);
    const isExact = typeof value !== 'number' || Number.isSafeInteger(value);
    return isExact ? digitsOf(text) : undefined;
  },
  // The sum drops the zeros of a ZEROFILL column.
  sql: (column) => `${column} + 0`,
};
/** A number is no text: MySQL would compare it as a number, and 7 equals `007` and `7 up`. */
const TEXT: Spelling = { of: matching(/^/), sql: (column) => column };
const DATE: Spelling = { ...TEXT, of: matching(/^\d{4}-\d\d-\d\d$/) };
const UUID: Spelling = { ...TEXT, of: matching(/^[\da-f]{8}(-[\da-f]{4}){3}-[\da-f]{12}$/i) };
const BYTES: Spelling = {
  of: (value) => (Buffer.isBuffer(value) ? value.toString('hex') : undefined),
  sql: (column) => `HEX(${column})`,
};

/** Those that follow no one language. Under the others, `y` may equal `ü`, and `i` may equal `j`. */
export const SUPPORTED_COLLATIONS =
  /^(ascii|utf8|utf8mb[34])_(general|unicode|unicode_520|0900|uca1400)?_?(nopad_)?(a[is]_)?(c[is]|bin)$/;

/** Takes a column as `information_schema` describes it. Gives nothing for other kinds of column. */
export function spellingOf(type: string, collation: string | null): Spelling | undefined {
  if (/^(tiny|small|medium|big)?int$/.test(type)) return INTEGER;
  if (/^(var)?binary$/.test(type)) return BYTES;
  if (type === 'date') return DATE;
  if (type === 'uuid') return UUID;
  const isText = /^((var)?char|(tiny|medium|long)?text|enum)$/.test(type);
  return isText && SUPPORTED_COLLATIONS.test(collation ?? '') ? TEXT : undefined;
}
