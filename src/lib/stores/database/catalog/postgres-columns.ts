import {
  spellBytes,
  spellDate,
  type Spelling,
  spellInteger,
  spellLabel,
  spellText,
} from './columns.js';

const asText = (of: Spelling['of']): Spelling => ({ of, sql: (column) => `${column}::text` });

const TEXT = asText(spellText);
const INTEGER = asText(spellInteger);

const BOOLEAN = asText((value) => {
  const word = String(value).trim();
  if (/^(t|true|y|yes|on|1)$/i.test(word)) return 'true';
  return /^(f|false|n|no|off|0)$/i.test(word) ? 'false' : undefined;
});

/** PostgreSQL takes either letter case, braces, and a hyphen after any four digits. */
const UUID: Spelling = {
  of(value) {
    const digits = typeof value === 'string' ? value.replace(/[{}-]/g, '') : '';
    return /^[\da-f]{32}$/i.test(digits) ? digits.toLowerCase() : undefined;
  },
  sql: (column) => `replace(${column}::text, '-', '')`,
};

const SPELLINGS = new Map<string, Spelling>([
  ['smallint', INTEGER],
  ['integer', INTEGER],
  ['bigint', INTEGER],
  ['boolean', BOOLEAN],
  ['text', TEXT],
  ['character varying', TEXT],
  ['character', TEXT],
  ['citext', TEXT],
  ['enum', TEXT],
  ['uuid', UUID],
  // A trigger's function sets DateStyle for itself.
  ['date', asText(spellDate)],
  ['bytea', { of: spellBytes, sql: (column) => `encode(${column}, 'hex')` }],
]);

/**
 * `type` is the column's base type, under any domains. `oddText` names a collation or an encoding
 * under which we cannot tell which texts are equal. Returns undefined for an unsupported column.
 */
export function spellingOf(
  type: string,
  oddText: string | null,
  labels: string[],
): Spelling | undefined {
  const spelling = SPELLINGS.get(type);
  if (spelling === TEXT && oddText) return undefined;
  return type === 'enum' ? asText(spellLabel(labels)) : spelling;
}
