import { Injectable } from '@nestjs/common';
import { LRUCache } from 'lru-cache';
import { Database } from '../stores/database/database.js';
import type { DialectName } from '../stores/database/queryable.js';
import { RELATIONS } from '../stores/database/postgres/relations.js';
import { Clock } from '../support/clock.js';
import { withoutContext } from '../support/without-context.js';
import type { TableName } from './sql/tree.js';

const ANSWER_LASTS_MS = 5000;

/** What a name in a statement stands for. */
export interface Relation {
  /** As `WatchedTables` spells it. For a partition, it is the name of the topmost table. */
  name: string;
  kind: 'table' | 'view' | 'other';
  /** The query of a view. It is empty if the account may not see it. */
  definition: string;
  /** On MySQL, a view's columns, with commas between. They may have other names in its definition. */
  columns?: string;
  hasRowSecurity: boolean;
  /** Whether a write to it may write other tables, through a trigger or a rule of the app's. */
  writesMore: boolean;
}

type Row = Omit<Relation, 'hasRowSecurity' | 'writesMore'> & { rls: string; more: string };

const IN_SCHEMA = 'IFNULL(?, DATABASE())';

const DESCRIBE: Record<DialectName, (table: TableName) => [string, unknown[]]> = {
  mysql: ({ schema = null, name }) => [
    `SELECT IF(TABLE_SCHEMA = DATABASE(), TABLE_NAME, CONCAT(TABLE_SCHEMA, '.', TABLE_NAME)) AS name,
       CASE TABLE_TYPE WHEN 'BASE TABLE' THEN 'table' WHEN 'VIEW' THEN 'view' ELSE 'other' END AS kind,
       IFNULL((SELECT VIEW_DEFINITION FROM information_schema.VIEWS
               WHERE TABLE_SCHEMA = ${IN_SCHEMA} AND TABLE_NAME = ?), '') AS definition,
       IF(TABLE_TYPE = 'VIEW', (
         SELECT GROUP_CONCAT(COLUMN_NAME ORDER BY ORDINAL_POSITION) FROM information_schema.COLUMNS
         WHERE TABLE_SCHEMA = ${IN_SCHEMA} AND TABLE_NAME = ?), '') AS \`columns\`,
       'false' AS rls,
       IF(EXISTS (SELECT 1 FROM information_schema.TRIGGERS
                  WHERE EVENT_OBJECT_SCHEMA = ${IN_SCHEMA} AND EVENT_OBJECT_TABLE = ?
                    AND LEFT(TRIGGER_NAME, 11) <> 'breakwater_'), 'true', 'false') AS more
     FROM information_schema.TABLES WHERE TABLE_SCHEMA = ${IN_SCHEMA} AND TABLE_NAME = ?`,
    Array.from({ length: 4 }, () => [schema, name]).flat(),
  ],
  postgres: ({ schema, name }) => [
    `WITH RECURSIVE above(id, depth) AS (
       SELECT to_regclass($1)::oid, 0
       UNION ALL SELECT inhparent, depth + 1 FROM pg_inherits JOIN above ON inhrelid = id)
     SELECT (SELECT name FROM above JOIN ${RELATIONS} r ON r.oid = id ORDER BY depth DESC LIMIT 1) AS name,
       CASE WHEN relkind IN ('r', 'p') THEN 'table' WHEN relkind = 'v' THEN 'view' ELSE 'other' END AS kind,
       CASE WHEN relkind = 'v' THEN pg_get_viewdef(c.oid) ELSE '' END AS definition,
       relrowsecurity::text AS rls,
       (relhasrules OR EXISTS (SELECT FROM pg_trigger WHERE tgrelid = c.oid AND NOT tgisinternal
                               AND left(tgname, 11) <> 'breakwater_'))::text AS more
     FROM pg_class c WHERE c.oid = to_regclass($1) AND relkind IN ('r', 'p', 'f', 'v', 'm')`,
    [[schema ?? [], name].flat().map(quoted).join('.')],
  ],
};

/** Looks up the names in the app's statements, as Breakwater's own connection sees them. */
@Injectable()
export class Relations {
  private readonly known = new LRUCache<string, { relation: Relation; at: number }>({ max: 5000 });
  private readonly asking = new Map<string, Promise<Relation>>();

  constructor(
    private readonly database: Database,
    private readonly clock: Clock,
  ) {}

  /**
   * A view is looked up each time. With an old definition, a value would be stored without a table
   * that the view has begun to read.
   */
  describe(table: TableName): Relation | Promise<Relation> {
    const known = this.peek(table);
    if (known && known.kind !== 'view') return known;
    // A question that is under way may be older than the load. All who wait for it share the next.
    const earlier = known && this.asking.get(idOf(table));
    const ask = (): Promise<Relation> => this.askOnce(table);
    return earlier ? earlier.then(ask, ask) : ask();
  }

  /** The last answer, if there is one. It asks in the background if that is missing or old. */
  peek(table: TableName): Relation | undefined {
    const known = this.known.get(idOf(table));
    if (!known || this.clock.now() - known.at > ANSWER_LASTS_MS) {
      this.askOnce(table).catch(() => undefined);
    }
    return known?.relation;
  }

  private askOnce(table: TableName): Promise<Relation> {
    const id = idOf(table);
    const asking = this.asking.get(id) ?? this.ask(table).finally(() => this.asking.delete(id));
    this.asking.set(id, asking);
    return asking;
  }

  private async ask(table: TableName): Promise<Relation> {
    const { reader } = this.database;
    const at = this.clock.now();
    const [row] = await withoutContext(() => reader.query<Row>(...DESCRIBE[reader.dialect](table)));
    const relation: Relation = {
      name: row?.name ?? [table.schema ?? [], table.name].flat().join('.'),
      kind: row?.kind ?? 'other',
      definition: row?.definition ?? '',
      columns: row?.columns,
      hasRowSecurity: row?.rls === 'true',
      writesMore: row?.more !== 'false' || row.kind !== 'table',
    };
    // A table that is missing now may be created by the next migration.
    if (row) this.known.set(idOf(table), { relation, at });
    return relation;
  }
}

export function idOf({ schema, name }: TableName): string {
  return schema === undefined ? name : `${schema}\0${name}`;
}

function quoted(name: string): string {
  return `"${name.replaceAll('"', '""')}"`;
}
