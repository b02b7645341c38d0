import { hasCode } from '../../stores/database/errors.js';
import type { Queryable } from '../../stores/database/queryable.js';
import type { FactReader, SchemaFacts, TableAddress } from './catalog.js';

interface FactRow {
  kind: 'table' | 'trigger' | 'cascade' | 'parent' | 'view' | 'server';
  name: string;
  fact: string;
}

/** The columns of `information_schema` differ in collation, which a UNION refuses. */
const select = (kind: FactRow['kind'], name: string, parts: string, from: string): string =>
  `SELECT '${kind}' AS kind, CONVERT(${name} USING utf8mb4) COLLATE utf8mb4_bin AS name,
          CONVERT(CONCAT_WS(' ', ${parts}) USING utf8mb4) COLLATE utf8mb4_bin AS fact FROM ${from}`;

/** Triggers record nothing while it is missing, so a new outbox is a change to every table. */
const OUTBOX = 'breakwater_outbox';

const OF_TABLES = 'WHERE TABLE_SCHEMA = DATABASE() AND TABLE_NAME IN (?)';
const CASCADES = `information_schema.REFERENTIAL_CONSTRAINTS
  WHERE CONSTRAINT_SCHEMA = DATABASE() AND TABLE_NAME IN (?)
    AND (DELETE_RULE NOT IN ('RESTRICT', 'NO ACTION') OR UPDATE_RULE NOT IN ('RESTRICT', 'NO ACTION'))`;

/**
 * Times are numbers, so that the session's time zone does not matter. None of these columns is one
 * of the statistics that MySQL keeps for a day.
 */
const FACTS = [
  select(
    'table',
    'TABLE_NAME',
    'TABLE_TYPE, ENGINE, UNIX_TIMESTAMP(CREATE_TIME)',
    `information_schema.TABLES ${OF_TABLES}`,
  ),
  select(
    'table',
    'TABLE_NAME',
    'ORDINAL_POSITION, COLUMN_NAME, COLUMN_TYPE, COLLATION_NAME, GENERATION_EXPRESSION',
    `information_schema.COLUMNS ${OF_TABLES}`,
  ),
  select(
    'table',
    'TABLE_NAME',
    'PARTITION_NAME, SUBPARTITION_NAME, PARTITION_DESCRIPTION',
    `information_schema.PARTITIONS ${OF_TABLES}`,
  ),
  select(
    'trigger',
    'EVENT_OBJECT_TABLE',
    'ACTION_TIMING, TRIGGER_NAME, UNIX_TIMESTAMP(CREATED)',
    `information_schema.TRIGGERS
     WHERE EVENT_OBJECT_SCHEMA = DATABASE() AND EVENT_OBJECT_TABLE IN (?) AND TRIGGER_NAME LIKE 'breakwater%'`,
  ),
  select(
    'cascade',
    'TABLE_NAME',
    'CONSTRAINT_NAME, UNIQUE_CONSTRAINT_SCHEMA, REFERENCED_TABLE_NAME, DELETE_RULE, UPDATE_RULE',
    CASCADES,
  ),
  select('parent', 'TABLE_NAME', 'REFERENCED_TABLE_NAME', CASCADES),
  select(
    'view',
    'TABLE_NAME',
    // MySQL's definition lacks the names in `CREATE VIEW v (a, b)`.
    `TABLE_NAME, SHA2(VIEW_DEFINITION, 224) /*!80000 , (
       SELECT SUM(CRC32(MD5(CONCAT(ORDINAL_POSITION, COLUMN_NAME)))) FROM information_schema.COLUMNS c
       WHERE c.TABLE_SCHEMA = DATABASE() AND c.TABLE_NAME = v.TABLE_NAME) */`,
    'information_schema.VIEWS v WHERE TABLE_SCHEMA = DATABASE()',
  ),
  // When the server started. Both numbers are as of the statement's start, so this does not waver.
  select(
    'server',
    'DATABASE()',
    'VERSION(), UNIX_TIMESTAMP() - VARIABLE_VALUE',
    `/*!80000 performance_schema.global_status */ /*M! information_schema.GLOBAL_STATUS */
     WHERE VARIABLE_NAME = 'Uptime'`,
  ),
].join('\nUNION ALL ');
const NAME_LISTS = FACTS.split('(?)').length - 1;

const COUNTERS = "SHOW GLOBAL STATUS WHERE Variable_name IN ('Com_truncate', 'Com_alter_table')";
const STILL_RUNNING = `
  SELECT 1 FROM information_schema.PROCESSLIST
  WHERE ID <> CONNECTION_ID() AND COMMAND <> 'Sleep' AND INFO NOT LIKE '%PROCESSLIST%'
    AND (INFO LIKE '%TRUNCATE%' OR INFO LIKE '%ALTER%' OR STATE LIKE '%metadata lock%') LIMIT 1`;
/**
 * On MySQL this is the id of the table's file, so a table in a shared file has none. INNODB_TABLES
 * has an id for every table, but reading it waits behind any ALTER on the server.
 */
const MYSQL_IDS = `
  SELECT NAME AS name, CAST(SPACE AS CHAR) AS id FROM information_schema.INNODB_TABLESPACES_BRIEF
  WHERE NAME LIKE CONCAT(DATABASE(), '/%')`;
const MARIADB_IDS =
  'SELECT NAME AS name, CAST(TABLE_ID AS CHAR) AS id FROM information_schema.INNODB_SYS_TABLES';

interface IdRow {
  /** `shop/orders`, or `shop/orders#p#p0` for a partition. */
  name: string;
  id: string;
}

/**
 * TRUNCATE, and an ALTER that empties or exchanges a partition, fire no trigger and leave the
 * table's description as it was. Two things show them:
 *
 * - InnoDB gives the table or the partition a new id. MySQL 8.4 shows it to any account, though its
 *   manual asks for PROCESS. MariaDB shows it only to an account with PROCESS.
 * - The server counts these statements. Any account may read the counts, but they do not say which
 *   table was meant. Without the ids, each such statement on the server counts for every table.
 */
export class MysqlFacts implements FactReader {
  /** The tables that cascade to the wanted ones. Their triggers record those cascades. */
  private readonly ancestors = new Set<string>();
  private mayReadIds = true;
  private lastIds: { state: string; rows: IdRow[] } | undefined;

  constructor(private readonly database: Queryable) {}

  async read(wanted: TableAddress[]): Promise<SchemaFacts> {
    const rows = await this.readRows([OUTBOX, ...wanted.map(({ name }) => name)]);
    const factsOf = (table: string, ...kinds: FactRow['kind'][]): string[] =>
      rows.flatMap(({ kind, name, fact }) => (name === table && kinds.includes(kind) ? fact : []));
    const server = rows.find(({ kind }) => kind === 'server')!;
    const ids = idsByTable(await this.readIds(server.fact.includes('MariaDB'), rows), server.name);
    let counters: string | undefined;

    const tables = new Map<string, string[]>();
    const isWanted = (name: string): boolean =>
      wanted.some((one) => one.name.toLowerCase() === name.toLowerCase());
    for (const { kind, name } of rows) {
      if (kind !== 'table' || tables.has(name) || !isWanted(name)) continue;
      const above = new Set(factsOf(name, 'parent'));
      // A Set's iterator also visits what is added on the way.
      for (const one of above) for (const parent of factsOf(one, 'parent')) above.add(parent);
      tables.set(name, [
        ...factsOf(name, 'table', 'trigger', 'cascade'),
        ...factsOf(OUTBOX, 'table'),
        ...(ids.get(OUTBOX) ?? []),
        ...[...above].flatMap((one) => factsOf(one, 'trigger', 'cascade')),
        // A restart resets the counts, so the time of the server's start goes with them.
        ...(ids.get(name.toLowerCase()) ?? [server.fact, (counters ??= await this.readCounters())]),
      ]);
    }
    return { tables, views: rows.flatMap(({ kind, fact }) => (kind === 'view' ? fact : [])) };
  }

  private async readRows(wanted: string[]): Promise<FactRow[]> {
    for (;;) {
      const names = [...wanted, ...this.ancestors];
      const rows = await this.database.query<FactRow>(FACTS, Array(NAME_LISTS).fill(names));
      const unread = rows.filter(({ kind, fact }) => kind === 'parent' && !names.includes(fact));
      if (unread.length === 0) return rows;
      for (const { fact } of unread) this.ancestors.add(fact);
    }
  }

  private async readCounters(): Promise<string> {
    const rows = await this.database.query<{ Value: string }>(COUNTERS);
    return rows.map(({ Value }) => Value).join(' ');
  }

  private async readIds(isMariadb: boolean, facts: FactRow[]): Promise<IdRow[]> {
    if (!this.mayReadIds) return [];
    try {
      return await (isMariadb ? this.readMariadbIds(facts) : this.database.query<IdRow>(MYSQL_IDS));
    } catch (error) {
      if (!hasCode(error, 'ER_SPECIFIC_ACCESS_DENIED_ERROR')) throw error;
      this.mayReadIds = false;
      return [];
    }
  }

  /**
   * MariaDB lists the tables of all its databases, which can be slow. So the ids are read again only
   * when a count or another fact has changed. But the server counts a statement when it starts, and
   * it may then wait a long time for a lock. While one may be running, the ids are read each time.
   */
  private async readMariadbIds(facts: FactRow[]): Promise<IdRow[]> {
    const state = JSON.stringify([await this.readCounters(), facts]);
    if (this.lastIds?.state === state) return this.lastIds.rows;
    const running = await this.database.query(STILL_RUNNING);
    const rows = await this.database.query<IdRow>(MARIADB_IDS);
    this.lastIds = running.length === 0 ? { state, rows } : undefined;
    return rows;
  }
}

/** By the name of each table of this database, in lower case. */
function idsByTable(rows: IdRow[], database: string): Map<string, string[]> {
  const ids = new Map<string, string[]>();
  for (const { name, id } of rows) {
    // MariaDB writes `my-shop` as `my@002dshop`.
    const decoded = name.replace(/@([\da-f]{4})/g, (_, hex: string) =>
      String.fromCharCode(parseInt(hex, 16)),
    );
    const [owner, table] = decoded.toLowerCase().split(/[/#]/);
    if (table && owner === database.toLowerCase()) ids.set(table, [...(ids.get(table) ?? []), id]);
  }
  return ids;
}
