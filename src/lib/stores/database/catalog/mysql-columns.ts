import {
  matching,
  spellBytes,
  spellDate,
  type Spelling,
  spellInteger,
  spellLabel,
  spellText,
} from './columns.js';

// Adding 0 drops the leading zeros of a ZEROFILL column.
const INTEGER: Spelling = { of: spellInteger, sql: (column) => `${column} + 0` };
const TEXT: Spelling = { of: spellText, sql: (column) => column };
const DATE: Spelling = { ...TEXT, of: spellDate };
const UUID: Spelling = { ...TEXT, of: matching(/^[\da-f]{8}(-[\da-f]{4}){3}-[\da-f]{12}$/i) };
const BYTES: Spelling = { of: spellBytes, sql: (column) => `HEX(${column})` };

/**
 * The collations that are not specific to one language. Under the others, `y` may equal `ü`, and
 * `i` may equal `j`.
 */
export const SUPPORTED_COLLATIONS =
  /^(ascii|utf8|utf8mb[34])_(general|unicode|unicode_520|0900|uca1400)?_?(nopad_)?(a[is]_)?(c[is]|bin)$/;

/**
 * Takes a column as `information_schema` describes it. Returns undefined if its type or collation
 * is not supported.
 */
export function spellingOf(
  type: string,
  collation: string | null,
  fullType = type,
): Spelling | undefined {
  if (/^(tiny|small|medium|big)?int$/.test(type)) return INTEGER;
  if (/^(var)?binary$/.test(type)) return BYTES;
  if (type === 'date') return DATE;
  if (type === 'uuid') return UUID;
  const isText = /^((var)?char|(tiny|medium|long)?text|enum)$/.test(type);
  if (!isText || !SUPPORTED_COLLATIONS.test(collation ?? '')) return undefined;
  return type === 'enum' ? { ...TEXT, of: spellLabel(labelsOf(fullType)) } : TEXT;
}

/** Takes `enum('new','it''s done')`. */
function labelsOf(fullType: string): string[] {
  return [...fullType.matchAll(/'((?:[^']|'')*)'/g)].map(([, label]) =>
    label!.replaceAll("''", "'"),
  );
}
