import { isUint8Array } from 'node:util/types';
import { digitsOf } from '../../support/key-text.js';

/**
 * How the values of a column are written as text. The app and the triggers must get the same text.
 */
export interface Spelling {
  /** Two columns of one kind agree on which values are equal. On MySQL, it includes the collation. */
  kind: string;
  /** On PostgreSQL, the types to which a value can be cast, and still mean the same. */
  keptBy?: RegExp;
  /**
   * Returns undefined if the database would convert the value in a way that we cannot reproduce.
   */
  of(value: unknown): string | undefined;
  /** An SQL expression that gives the same text. */
  sql(column: string): string;
}

/** For a value in a statement, as its text or the driver's parameters give it. */
export function spellConstant(
  spelling: Spelling,
  value: unknown,
  casts: string[],
): string | undefined {
  // Each driver has its own way to send any other object.
  const isPlain = isUint8Array(value) ? spelling.kind === 'bytes' : typeof value !== 'object';
  const isKept = casts.every((cast) => spelling.keptBy?.test(cast));
  return isPlain && isKept ? spelling.of(value) : undefined;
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

/**
 * Accepts only strings. MySQL compares a number with a text column numerically, so 7 would equal
 * both `007` and `7 up`.
 */
export const spellText = matching(/^/);

/**
 * Accepts only an enum's labels. Any other value is probably the ORM's own name for one of them, and
 * we cannot tell for which.
 */
export const spellLabel =
  (labels: string[]): Spelling['of'] =>
  (value) =>
    labels.find((label) => label === value);

export const spellDate = matching(/^\d{4}-\d\d-\d\d$/);

/** Prisma gives a Uint8Array, and the drivers a Buffer, which is one too. */
export const spellBytes: Spelling['of'] = (value) =>
  isUint8Array(value) ? Buffer.from(value).toString('hex') : undefined;
