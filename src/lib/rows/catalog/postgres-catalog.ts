import { blindSpotOf, familyOf, RELATIONS } from '../../stores/database/postgres/relations.js';
import type { Queryable } from '../../stores/database/queryable.js';
import {
  type Catalog,
  isSimple,
  type KeyColumn,
  noSuchTable,
  simple,
  type StoredColumn,
  type TableAddress,
} from './catalog.js';
import { fullNameOf, PostgresFacts } from './postgres-facts.js';
import {
  spellBytes,
  spellDate,
  type Spelling,
  spellInteger,
  spellLabel,
  spellText,
} from './spelling.js';

interface TableRow {
  id: string;
  name: string;
  schema: string;
  bareName: string;
  isOnSearchPath: boolean;
  isView: boolean;
  isPartitioned: boolean;
  hasRowSecurity: boolean;
  writtenAs: string[];
  blindSpot: string | null;
}

/** Finds tables of this name in any schema and letter case, so that an error can suggest one. */
const NAMESAKES = `
  SELECT r.oid::text AS id, name, nspname AS schema, relname AS "bareName",
         pg_table_is_visible(r.oid) AS "isOnSearchPath", relkind IN ('v', 'm') AS "isView",
         relkind = 'p' AS "isPartitioned",
         EXISTS (SELECT FROM pg_class WHERE oid = ANY (family) AND relrowsecurity) AS "hasRowSecurity",
         ARRAY(SELECT relname::text FROM pg_class WHERE oid = ANY (family)) AS "writtenAs",
         ${blindSpotOf('family')} AS "blindSpot"
  FROM ${RELATIONS} r, LATERAL (SELECT ${familyOf('r.oid')} AS family) f
  WHERE lower(relname) = lower($1) ORDER BY name`;

interface ColumnRow {
  name: string;
  type: string;
  oddText: string | null;
  /** `s` if it is stored, `v` if it is virtual, and empty if it is not generated. */
  generated: string;
  isKey: boolean;
  key: StoredColumn['key'] | null;
  labels: string[];
}

/**
 * A domain may be based on another domain, so the query follows each column's type down to its base
 * type.
 */
const COLUMNS = `
  WITH RECURSIVE types(attnum, id) AS (
    SELECT attnum, atttypid FROM pg_attribute WHERE attrelid = $1 AND attnum > 0 AND NOT attisdropped
    UNION ALL SELECT attnum, typbasetype FROM types JOIN pg_type ON oid = id WHERE typtype = 'd'
  )
  SELECT attname AS name, attgenerated AS generated,
         ARRAY(SELECT enumlabel::text FROM pg_enum WHERE enumtypid = id) AS labels,
         CASE WHEN typtype = 'e' THEN 'enum' WHEN typname = 'citext' THEN 'citext'
              ELSE format_type(id, NULL) END AS type,
         coalesce((SELECT collname FROM pg_collation WHERE oid = attcollation AND NOT collisdeterministic),
                  nullif(getdatabaseencoding(), 'UTF8')) AS "oddText",
         EXISTS (SELECT FROM pg_constraint
                 WHERE conrelid = $1 AND contype = 'p' AND attnum = ANY (conkey)) AS "isKey",
         CASE WHEN EXISTS (SELECT FROM pg_index WHERE indrelid = $1 AND indisunique AND indnkeyatts = 1
                           AND indkey[0] = attnum) THEN 'unique'
              WHEN EXISTS (SELECT FROM pg_constraint
                           WHERE conrelid = $1 AND contype = 'f' AND attnum = ANY (conkey)) THEN 'foreign'
              WHEN EXISTS (SELECT FROM pg_index WHERE indrelid = $1
                           AND (indkey[0] = attnum OR indisunique AND attnum = ANY (indkey))) THEN 'other'
         END AS key
  FROM types JOIN pg_attribute USING (attnum) JOIN pg_type ON oid = id
  WHERE attrelid = $1 AND typtype <> 'd'`;

/** The rules `a` and `r` are NO ACTION and RESTRICT. A partition repeats its parent's keys. */
const KEY_COLUMNS = `
  SELECT conname AS name, parent.name AS parent, child.name AS child,
         own.attname AS "childColumn", referred.attname AS "parentColumn",
         confdeltype NOT IN ('a', 'r') AS "onDelete", confupdtype NOT IN ('a', 'r') AS "onUpdate"
  FROM pg_constraint
  CROSS JOIN unnest(conkey, confkey) WITH ORDINALITY AS pair(own, referred, place)
  JOIN ${RELATIONS} parent ON parent.oid = confrelid
  JOIN ${RELATIONS} child ON child.oid = conrelid
  JOIN pg_attribute own ON own.attrelid = conrelid AND own.attnum = pair.own
  JOIN pg_attribute referred ON referred.attrelid = confrelid AND referred.attnum = pair.referred
  WHERE contype = 'f' AND conparentid = 0 ORDER BY place`;

const TABLES = `
  SELECT name FROM ${RELATIONS} r
  WHERE relkind IN ('r', 'p') AND (pg_table_is_visible(r.oid) OR name = relname)
    AND nspname NOT IN ('pg_catalog', 'information_schema') AND nspname NOT LIKE 'pg\\_temp%'
    AND NOT EXISTS (SELECT FROM pg_inherits WHERE inhrelid = r.oid)
    AND NOT EXISTS (SELECT FROM pg_depend WHERE objid = r.oid AND deptype = 'e')
  ORDER BY name`;

export const postgresCatalog: Catalog = {
  async readTable(database, wanted) {
    const table = await findTable(database, wanted);
    const rows = await database.query<ColumnRow>(COLUMNS, [table.id]);
    const key = rows.flatMap(({ name, isKey }) => (isKey ? name : [])).toSorted();
    // A trigger cannot read a virtual column, so it could not tell whether one has changed.
    const isVirtual = ({ generated }: ColumnRow): boolean => generated === 'v';
    const hasKey = key.length > 0 && key.every(isSimple) && !rows.some(isVirtual);
    simple(table.bareName);
    if (table.name !== table.bareName) simple(table.schema);
    return {
      name: table.name,
      inSql: [table.schema, table.bareName]
        .map((name) => `"${name.replaceAll('"', '""')}"`)
        .join('.'),
      isView: table.isView,
      isPartitioned: table.isPartitioned,
      hasRowSecurity: table.hasRowSecurity,
      writtenAs: table.writtenAs,
      rowKey: hasKey ? key : undefined,
      blindSpot: table.blindSpot ?? undefined,
      columns: rows.map((row) => {
        const oddity = isVirtual(row) ? 'virtual' : row.oddText;
        return {
          name: row.name,
          described: oddity ? `${row.type} (${oddity})` : row.type,
          spelling: isVirtual(row) ? undefined : spellingOf(row.type, row.oddText, row.labels),
          key: row.key ?? undefined,
          changesByItself: row.generated !== '',
        };
      }),
    };
  },

  readKeyColumns: (database) => database.query<KeyColumn>(KEY_COLUMNS),
  listTables: async (database) =>
    (await database.query<{ name: string }>(TABLES)).map(({ name }) => name),
  factReader: (database) => new PostgresFacts(database),
};

async function findTable(database: Queryable, wanted: TableAddress): Promise<TableRow> {
  const given = fullNameOf(wanted);
  const namesakes = await database.query<TableRow>(NAMESAKES, [given.split('.').at(-1)]);
  const fullName = ({ schema, bareName }: TableRow): string => `${schema}.${bareName}`;
  const table =
    namesakes.find(
      (one) => given === fullName(one) || (given === one.bareName && one.isOnSearchPath),
    ) ??
    // TypeORM's `schema` option, which our own tables follow, is not on the search_path.
    namesakes.find((one) => given === one.name);
  if (table) return table;
  if (namesakes.length === 0) throw noSuchTable(given);
  throw noSuchTable(
    given,
    `Did you mean ${namesakes.map(fullName).join(' or ')}? Letter case counts, and a table that is ` +
      'not on the search_path needs its schema.',
  );
}

function asText(kind: string, keptBy: RegExp, of: Spelling['of']): Spelling {
  return { kind, keptBy, of, sql: (column) => `${column}::text` };
}

const TEXT = asText('text', /^(text|varchar|citext)$/, spellText);
const INTEGER = asText('integer', /^(int[248]|text)$/, spellInteger);

const BOOLEAN = asText('boolean', /^bool$/, (value) => {
  const word = String(value).trim();
  if (/^(t|true|y|yes|on|1)$/i.test(word)) return 'true';
  return /^(f|false|n|no|off|0)$/i.test(word) ? 'false' : undefined;
});

/** PostgreSQL takes either letter case, braces, and a hyphen after any four digits. */
const UUID: Spelling = {
  kind: 'uuid',
  keptBy: /^(uuid|text)$/,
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
  ['character', { ...TEXT, kind: 'character' }],
  ['citext', { ...TEXT, kind: 'citext' }],
  ['enum', TEXT],
  ['uuid', UUID],
  // A trigger's function sets DateStyle for itself.
  ['date', asText('date', /^date$/, spellDate)],
  [
    'bytea',
    {
      kind: 'bytes',
      keptBy: /^bytea$/,
      of: spellBytes,
      sql: (column) => `encode(${column}, 'hex')`,
    },
  ],
]);

/**
 * `type` is the column's base type, under any domains. `oddText` names a collation or an encoding
 * under which we cannot tell which texts are equal. Returns undefined for an unsupported column.
 */
function spellingOf(type: string, oddText: string | null, labels: string[]): Spelling | undefined {
  const spelling = SPELLINGS.get(type);
  if (spelling?.of === spellText && oddText) return undefined;
  // Prisma casts a label to text and then to its enum. These two types would cut it short.
  return type === 'enum' ? asText('enum', /^(?!(char|name)$)/, spellLabel(labels)) : spelling;
}
