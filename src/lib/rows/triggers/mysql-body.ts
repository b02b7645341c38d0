// The statements inside a trigger. They run on MySQL 8 and on MariaDB.
import { MAX_VALUE_LENGTH } from '../../core/log/spellings.js';
import type { Cascade } from '../catalog/cascades.js';
import type { Column } from '../catalog/table.js';
import {
  indent,
  MAX_ROWS_PER_STATEMENT,
  type RecordedValue,
  shortHash,
  type TableSelectors,
  valuesMatching,
  wideJson,
} from './trigger.js';

export const quote = (name: string): string => `\`${name.replaceAll('`', '``')}\``;

/** The errors for an unknown column, and for an unknown table. */
const MISSING = '1054, 1146';
/**
 * The errors and warnings for a column whose type no longer suits the expression that turns its
 * value into text. The last two are MariaDB's.
 */
const WRONG_TYPE = '1210, 1292, 1300, 1366, 1977, 3156, 3854, 4078, 4079';

/**
 * A migration may change a column or drop a table, and the write must go on. The trigger then
 * records the whole table, or nothing if the outbox itself is gone. A new outbox changes every
 * table's fingerprint. Any other error fails the write, which would else commit unrecorded.
 */
export function withFallback(table: string, body: string[]): string[] {
  return [
    `DECLARE EXIT HANDLER FOR ${MISSING}, ${WRONG_TYPE}`,
    ...block([`DECLARE EXIT HANDLER FOR ${MISSING} BEGIN END;`, ...recordWide(table)]),
    ...body,
  ];
}

/** Records the row that fired the trigger. `rows` is OLD, NEW or both. */
export function recordRow(table: TableSelectors, rows: string[]): string[] {
  return record(table.name, changeJson(table, rows));
}

/**
 * Records a cascade without reading the child rows. Only their foreign key is known, so the
 * recorded change covers no other column.
 */
export function recordForeignKey(
  { name, selectors }: TableSelectors,
  { columns }: Cascade,
): string[] {
  const known = selectors.flatMap((selector) => {
    const { column } = selector;
    const [, parent] =
      columns.find(([own]) => own.toLowerCase() === column?.name.toLowerCase()) ?? [];
    return column && parent ? { ...selector, column: { ...column, name: parent } } : [];
  });
  return recordRow({ name, selectors: known }, ['OLD']);
}

/** Records the rows that a cascade is about to delete or change, while they can still be read. */
export function recordChildren(child: TableSelectors, cascade: Cascade): string[] {
  return block([
    'DECLARE done BOOLEAN DEFAULT FALSE;',
    'DECLARE breakwater_change MEDIUMTEXT CHARACTER SET ascii;',
    `DECLARE children CURSOR FOR SELECT ${changeJson(child, ['child'])}`,
    `  ${childrenOf(cascade, MAX_ROWS_PER_STATEMENT + 1)};`,
    'DECLARE CONTINUE HANDLER FOR NOT FOUND SET done = TRUE;',
    'OPEN children;',
    'FETCH children INTO breakwater_change;',
    'WHILE NOT done DO',
    ...indent([
      ...record(child.name, 'breakwater_change'),
      'FETCH children INTO breakwater_change;',
    ]),
    'END WHILE;',
  ]);
}

/** Records that any row of the table may have changed. */
export function recordWide(table: string): string[] {
  return record(table, wideJson(table));
}

/** Like `recordWide`, but only if the parent row has children. */
export function recordWideIfAny(table: string, cascade: Cascade): string[] {
  return [
    `IF EXISTS (SELECT 1 ${childrenOf(cascade, 1)}) THEN`,
    ...indent(recordWide(table)),
    'END IF;',
  ];
}

/**
 * An SQL condition that is true if any of the columns has changed. It compares bytes, so a change
 * from `cafe` to `Café` counts. It compares values too, since the bytes of a FLOAT have six digits.
 */
export function differ(columns: string[]): string {
  return [...new Set(columns)]
    .toSorted()
    .map((column) => [`OLD.${quote(column)}`, `NEW.${quote(column)}`])
    .map(([a, b]) => `NOT (${a} <=> ${b} AND CAST(${a} AS BINARY) <=> CAST(${b} AS BINARY))`)
    .join(' OR ');
}

export function block(lines: string[]): string[] {
  return ['BEGIN', ...indent(lines), 'END;'];
}

/**
 * A MySQL trigger runs once for each row, and an outbox row for each would overload every
 * heartbeat. So the trigger counts the rows of its statement, and past the limit it records the
 * whole table once. It recognises the statement by the session's timestamp, which does not change
 * while a statement runs. A timestamp of a whole second suggests that the session has fixed its
 * clock with SET TIMESTAMP. Its statements cannot be told apart, so every row is recorded.
 */
function record(table: string, json: string): string[] {
  const [at, rows] = ['at', 'rows'].map((part) => `@breakwater_${shortHash(table)}_${part}`);
  return [
    `SET ${rows} = IF(${at} = @@timestamp AND MICROSECOND(NOW(6)) > 0, ${rows} + 1, 1), ${at} = @@timestamp;`,
    `IF ${rows} <= ${MAX_ROWS_PER_STATEMENT} THEN`,
    `  ${insert(json)};`,
    `ELSEIF ${rows} = ${MAX_ROWS_PER_STATEMENT + 1} THEN`,
    `  ${insert(wideJson(table))};`,
    'END IF;',
  ];
}

function insert(json: string): string {
  return `INSERT INTO breakwater_outbox (created_at, changes, tags) VALUES (UTC_TIMESTAMP(3), '[]', ${json})`;
}

/** A locking read, because a plain one would miss a child that was added after its snapshot. */
function childrenOf({ child, columns }: Cascade, limit: number): string {
  const match = columns.map(([own, parent]) => `child.${quote(own)} = OLD.${quote(parent)}`);
  return `FROM ${quote(child)} child WHERE ${match.join(' AND ')} LIMIT ${limit} LOCK IN SHARE MODE`;
}

function changeJson({ name: table, selectors }: TableSelectors, rows: string[]): string {
  const pairs = selectors.map(({ name, column, when }) => {
    const values = rows.map((row) => {
      const value = column ? hexOf(column, row) : "''";
      if (!when || rows.length === 1) return value;
      return `IF(${differ(when.map((one) => one.name))}, ${value}, NULL)`;
    });
    return `'${name}', JSON_ARRAY(${values.join(', ')})`;
  });
  return `JSON_OBJECT('table', '${table}', 'values', JSON_OBJECT(${pairs.join(', ')}))`;
}

/** Finds what `changeJson` wrote. */
export function selectorsIn(trigger: string): string[] {
  return Array.from(trigger.matchAll(/'([^']+)', JSON_ARRAY\(/g), ([, name]) => name!);
}

/** Finds what `childrenOf` wrote. */
export function childrenIn(trigger: string): string | undefined {
  return /FROM `([^`]+)` child WHERE/.exec(trigger)?.[1];
}

/** Finds what `hexOf` wrote. */
export function valuesIn(trigger: string): RecordedValue[] {
  return valuesMatching(trigger, /CONVERT\((\S*?((?:OLD|NEW)\.`([^`]+)`).*?) USING utf8mb4\)/g);
}

function hexOf({ name, spelling }: Column, row: string): string {
  const text = `CONVERT(${spelling!.sql(`${row}.${quote(name)}`)} USING utf8mb4)`;
  return `HEX(LEFT(${text}, ${MAX_VALUE_LENGTH}))`;
}
