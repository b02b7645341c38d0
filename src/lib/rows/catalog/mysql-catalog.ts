import { type Catalog, type KeyColumn, noSuchTable, simple, type StoredColumn } from './catalog.js';
import { MysqlFacts } from './mysql-facts.js';
import {
  matching,
  spellBytes,
  spellDate,
  type Spelling,
  spellInteger,
  spellLabel,
  spellText,
} from './spelling.js';

interface ColumnRow {
  schemaName: string;
  tableName: string;
  tableType: string;
  engine: string | null;
  /** `YES` if the engine has transactions. */
  transactions: string | null;
  name: string;
  type: string;
  fullType: string;
  collation: string | null;
  extra: string;
}

const COLUMNS = `
  SELECT t.TABLE_SCHEMA AS schemaName, t.TABLE_NAME AS tableName, t.TABLE_TYPE AS tableType,
         t.ENGINE AS engine, c.COLUMN_TYPE AS fullType,
         (SELECT TRANSACTIONS FROM information_schema.ENGINES e WHERE e.ENGINE = t.ENGINE) AS transactions,
         c.COLUMN_NAME AS name, c.DATA_TYPE AS type, c.COLLATION_NAME AS collation, c.EXTRA AS extra
  FROM information_schema.TABLES t, information_schema.COLUMNS c
  WHERE t.TABLE_SCHEMA = DATABASE() AND t.TABLE_NAME = ?
    AND c.TABLE_SCHEMA = DATABASE() AND c.TABLE_NAME = ?`;

/** The best rank comes first for each column. */
const KEYS = `
  SELECT CONVERT(COLUMN_NAME USING utf8mb4) AS name, 2 AS place, 'foreign' AS kind
  FROM information_schema.KEY_COLUMN_USAGE
  WHERE TABLE_SCHEMA = DATABASE() AND TABLE_NAME = ? AND REFERENCED_TABLE_NAME IS NOT NULL
  UNION ALL
  SELECT CONVERT(MIN(COLUMN_NAME) USING utf8mb4), 1, 'unique' FROM information_schema.STATISTICS
  WHERE TABLE_SCHEMA = DATABASE() AND TABLE_NAME = ? AND NON_UNIQUE = 0
  GROUP BY INDEX_NAME HAVING COUNT(*) = 1
  UNION ALL
  SELECT CONVERT(COLUMN_NAME USING utf8mb4), 3, 'other' FROM information_schema.STATISTICS
  WHERE TABLE_SCHEMA = DATABASE() AND TABLE_NAME = ? AND INDEX_TYPE IN ('BTREE', 'HASH')
    AND (NON_UNIQUE = 0 OR SEQ_IN_INDEX = 1)
  ORDER BY place`;

const TABLES = `
  SELECT TABLE_NAME AS name FROM information_schema.TABLES
  WHERE TABLE_SCHEMA = DATABASE() AND TABLE_TYPE IN ('BASE TABLE', 'SYSTEM VERSIONED') ORDER BY name`;

interface KeyColumnRow extends Omit<KeyColumn, 'onDelete' | 'onUpdate'> {
  deleteRule: string;
  updateRule: string;
}

const KEY_COLUMNS = `
  SELECT r.CONSTRAINT_NAME AS name, r.TABLE_NAME AS child,
         CONCAT_WS('.', NULLIF(k.REFERENCED_TABLE_SCHEMA, k.TABLE_SCHEMA), r.REFERENCED_TABLE_NAME) AS parent,
         k.COLUMN_NAME AS childColumn, k.REFERENCED_COLUMN_NAME AS parentColumn,
         r.DELETE_RULE AS deleteRule, r.UPDATE_RULE AS updateRule
  FROM information_schema.REFERENTIAL_CONSTRAINTS r
  JOIN information_schema.KEY_COLUMN_USAGE k
    ON k.TABLE_NAME = r.TABLE_NAME AND k.CONSTRAINT_NAME = r.CONSTRAINT_NAME
  WHERE r.CONSTRAINT_SCHEMA = DATABASE() AND k.TABLE_SCHEMA = DATABASE()
    AND k.REFERENCED_TABLE_NAME IS NOT NULL
  ORDER BY k.ORDINAL_POSITION`;

const changesRows = (rule: string): boolean => rule === 'CASCADE' || rule.startsWith('SET ');

export const mysqlCatalog: Catalog = {
  async readTable(database, wanted) {
    const rows = await database.query<ColumnRow>(COLUMNS, [wanted.name, wanted.name]);
    const [first] = rows;
    if (!first) throw noSuchTable(wanted.name);
    if (wanted.database && wanted.database.toLowerCase() !== first.schemaName.toLowerCase()) {
      throw new Error(
        `watch() names ${wanted.database}.${wanted.name}, which is in another database than Breakwater's tables.`,
      );
    }
    const keys = await database.query<{ name: string | null; kind: StoredColumn['key'] }>(
      KEYS,
      Array(3).fill(wanted.name),
    );
    return {
      name: simple(first.tableName),
      inSql: `\`${first.tableName}\``,
      isView: first.tableType === 'VIEW',
      writtenAs: [first.tableName],
      engineWithoutTransactions: first.transactions === 'YES' ? undefined : String(first.engine),
      columns: rows.map(({ name, type, fullType, collation, extra }) => ({
        name,
        described: collation ? `${type} (${collation})` : type,
        spelling: spellingOf(type, collation, fullType),
        key: keys.find((key) => key.name?.toLowerCase() === name.toLowerCase())?.kind,
        changesByItself: /VIRTUAL|STORED|on update/i.test(extra),
      })),
    };
  },

  async readKeyColumns(database) {
    const rows = await database.query<KeyColumnRow>(KEY_COLUMNS);
    return rows.map(({ deleteRule, updateRule, ...column }) => ({
      ...column,
      onDelete: changesRows(deleteRule),
      onUpdate: changesRows(updateRule),
    }));
  },

  listTables: async (database) =>
    (await database.query<{ name: string }>(TABLES)).map(({ name }) => name),

  factReader: (database) => new MysqlFacts(database),
};

// Adding 0 drops the leading zeros of a ZEROFILL column.
const INTEGER: Spelling = { kind: 'integer', of: spellInteger, sql: (column) => `${column} + 0` };
const TEXT: Spelling = { kind: 'text', of: spellText, sql: (column) => column };
const DATE: Spelling = { ...TEXT, kind: 'date', of: spellDate };
const UUID: Spelling = {
  ...TEXT,
  kind: 'uuid',
  of: matching(/^[\da-f]{8}(-[\da-f]{4}){3}-[\da-f]{12}$/i),
};
const BYTES: Spelling = { kind: 'bytes', of: spellBytes, sql: (column) => `HEX(${column})` };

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
function spellingOf(type: string, collation: string | null, fullType = type): Spelling | undefined {
  if (/^(tiny|small|medium|big)?int$/.test(type)) return INTEGER;
  if (/^(var)?binary$/.test(type)) return BYTES;
  if (type === 'date') return DATE;
  if (type === 'uuid') return UUID;
  const isText = /^((var)?char|(tiny|medium|long)?text|enum)$/.test(type);
  if (!isText || !SUPPORTED_COLLATIONS.test(collation ?? '')) return undefined;
  const of = type === 'enum' ? spellLabel(labelsOf(fullType)) : spellText;
  return { ...TEXT, kind: `${type === 'enum' ? 'enum' : 'text'} ${collation}`, of };
}

/** Takes `enum('new','it''s done')`. */
function labelsOf(fullType: string): string[] {
  return [...fullType.matchAll(/'((?:[^']|'')*)'/g)].map(([, label]) =>
    label!.replaceAll("''", "'"),
  );
}
