import { type Catalog, type KeyColumn, noSuchTable, simple } from './catalog.js';
import { spellingOf } from './mysql-columns.js';
import { MysqlFacts } from './mysql-facts.js';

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
    return {
      name: simple(first.tableName),
      isView: first.tableType === 'VIEW',
      writtenAs: [first.tableName],
      engineWithoutTransactions: first.transactions === 'YES' ? undefined : String(first.engine),
      columns: rows.map(({ name, type, fullType, collation, extra }) => ({
        name,
        described: collation ? `${type} (${collation})` : type,
        spelling: spellingOf(type, collation, fullType),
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

  factReader: (database) => new MysqlFacts(database),
};
