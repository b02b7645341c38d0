// The function that a table's triggers call, once for each statement. It adds at most one outbox
// row.
import { MAX_VALUE_LENGTH } from '../../core/log/spellings.js';
import { UNRECORDED_LOCK } from '../../stores/database/postgres/relations.js';
import { OUTBOX_ID } from '../../stores/database/postgres/sql.js';
import {
  indent,
  type Selector,
  MAX_ROWS_PER_STATEMENT,
  type RecordedValue,
  type TableSelectors,
  type Trigger,
  valuesMatching,
  wideJson,
} from './trigger.js';

/**
 * A longer list of values is replaced by the table's wide tag, which outdates every copy that
 * depends on the table. The limit exists because every heartbeat reads the whole outbox.
 */
const MAX_JSON_LENGTH = 128 * 1024;
/** The statement that installs the function puts the outbox's schema here. */
export const OUTBOX = '%1$s.breakwater_outbox';

/**
 * When a MERGE moves a row to another partition, PostgreSQL passes that row to no statement trigger.
 * A trigger is not told what kind of statement fired it. So on a partitioned table, an update counts
 * for the whole table unless the statement's text shows that it is no MERGE. `callers` has a second
 * line if a function sent the statement, and that line quotes it.
 */
export const MERGE_GUARD = [
  "IF TG_OP = 'UPDATE' THEN",
  '  GET DIAGNOSTICS callers = PG_CONTEXT;',
  "  may_be_merge := CASE split_part(callers, chr(10), 2) WHEN ''",
  "    THEN coalesce(current_query() ~* '[[:<:]](merge|execute)[[:>:]]', true)",
  `    ELSE split_part(callers, chr(10), 2) !~* '^[^"]*"[[:space:]]*update[[:>:]]' END;`,
  'END IF;',
];

/**
 * A schema tool may drop the outbox, and the write must go on. The advisory lock then lasts until
 * the write has committed, and the table's fingerprint shows it. So no instance trusts the table
 * before that, even if the outbox is back.
 *
 * A block with an EXCEPTION clause is a subtransaction. One that writes gets an id of its own, and
 * more than 64 of those in a transaction slow the whole server down. So no such block here writes.
 */
const OUTBOX_GUARD = [
  'BEGIN',
  `  LOCK TABLE ${OUTBOX} IN ROW EXCLUSIVE MODE;`,
  'EXCEPTION WHEN undefined_table OR invalid_schema_name THEN',
  `  PERFORM pg_advisory_xact_lock_shared(${UNRECORDED_LOCK}, 0);`,
  '  RETURN NULL;',
  'END;',
];

/** An id can repeat if the clock was set back, or if nothing has emptied the outbox for weeks. */
const INSERT = [
  'LOOP',
  `  INSERT INTO ${OUTBOX} (id, created_at, changes, tags)`,
  `    VALUES (${OUTBOX_ID},`,
  "      clock_timestamp(), '[]', recorded) ON CONFLICT DO NOTHING;",
  '  EXIT WHEN FOUND;',
  'END LOOP;',
];

const HEADING = /^-- Records the changes to (\S+)(?:, but an UPDATE only if it changes (.+))?$/m;

/**
 * The first line of the body says what the function records. The boot reads it, to check that this
 * is enough for the app's declarations.
 */
export function headingOf(body: string): Pick<Trigger, 'table' | 'onlyWhenChanged'> {
  const [, table = '', columns] = HEADING.exec(body) ?? [];
  return { table, onlyWhenChanged: columns?.split(', ') };
}

export function bodyOf(table: TableSelectors): string {
  const { name, selectors, isPartitioned } = table;
  const groups = updateGroups(table);
  const compared = [...new Set(groups.flatMap(({ when }) => when ?? []))].toSorted();
  const but = groups.every(({ when }) => when)
    ? `, but an UPDATE only if it changes ${compared.join(', ')}`
    : '';
  return [
    `-- Records the changes to ${name}${but}`,
    'DECLARE',
    '  row_count bigint := 0;',
    "  lookups jsonb := '{}';",
    '  recorded text;',
    ...(isPartitioned ? ['  callers text;', '  may_be_merge boolean := false;'] : []),
    'BEGIN',
    ...indent([
      ...(isPartitioned ? MERGE_GUARD : []),
      'BEGIN',
      ...indent([
        "IF TG_OP = 'INSERT' THEN",
        ...indent(collect(selectors, [select(selectors, 'new_rows')], 1)),
        "ELSIF TG_OP = 'DELETE' THEN",
        ...indent(collect(selectors, [select(selectors, 'old_rows')], 1)),
        "ELSIF TG_OP = 'UPDATE' THEN",
        ...indent(
          groups.flatMap((group) => collect(group.selectors, updatedRows(group, table), 2)),
        ),
        'END IF;',
      ]),
      // A column is gone or has another type, so the statement counts for the whole table.
      'EXCEPTION WHEN syntax_error_or_access_rule_violation THEN',
      `  row_count := ${MAX_ROWS_PER_STATEMENT + 1};`,
      'END;',
      `recorded := jsonb_build_object('table', '${name}', 'values', lookups);`,
      `IF ${isPartitioned ? 'may_be_merge OR ' : ''}TG_OP = 'TRUNCATE' OR row_count > ${MAX_ROWS_PER_STATEMENT} OR length(recorded) > ${MAX_JSON_LENGTH} THEN`,
      `  recorded := ${wideJson(name)};`,
      'ELSIF row_count = 0 THEN',
      '  RETURN NULL;',
      'END IF;',
      ...OUTBOX_GUARD,
      ...INSERT,
      'RETURN NULL;',
    ]),
    'END',
  ].join('\n');
}

/**
 * Selectors that care about the same rows of an UPDATE: either all its rows, or those in which a
 * column of `when` changed.
 */
interface Group {
  selectors: Selector[];
  when?: string[];
}

function updateGroups({ selectors, rowKey, everyUpdateCounts }: TableSelectors): Group[] {
  // A declaration with no `by` has no selector, but every UPDATE must still be recorded for it.
  const groups = new Map<string, Group>(everyUpdateCounts ? [['', { selectors: [] }]] : []);
  for (const selector of selectors) {
    const when =
      rowKey && selector.when && [...new Set(selector.when.map(({ name }) => name))].toSorted();
    const id = when?.join() ?? '';
    groups.set(id, { when, selectors: [...(groups.get(id)?.selectors ?? []), selector] });
  }
  return [...groups.values()];
}

/**
 * PostgreSQL gives the old rows and the new rows as two sets, and does not pair them. So we let
 * equal rows cancel each other out, and the rows that are left have changed. The key is compared
 * too, or two rows that swap their values would cancel out. Rows are compared as text, because
 * every type can be cast to text, and `cafe` then differs from `Café`. A join would be slow: its
 * plan is cached, and may have been made for a statement with one row.
 */
function updatedRows({ selectors, when }: Group, { rowKey = [] }: TableSelectors): string[] {
  if (!when) return [select(selectors, 'old_rows'), `UNION ALL ${select(selectors, 'new_rows')}`];
  const columns = [...new Set([...rowKey, ...when])].map((name) => `r."${name}"`);
  const compared = `ROW(${columns.join(', ')})::text COLLATE "C" AS compared`;
  const values = selectors.map((_, index) => `value${index}`).join(', ');
  return [
    `SELECT ${values} FROM (`,
    `  ${select(selectors, 'old_rows', compared, '-1 AS side')}`,
    `  UNION ALL ${select(selectors, 'new_rows', compared, '1 AS side')}`,
    `) both_sides GROUP BY compared, ${values} HAVING sum(side) <> 0`,
  ];
}

/**
 * Adds the rows' values to `lookups`. `sides` is 2 if the query gives each row as old and as new.
 */
function collect(selectors: Selector[], query: string[], sides: number): string[] {
  return [
    `SELECT greatest(row_count, count(*) / ${sides}), lookups`,
    ...selectors.map(
      ({ name }, index) =>
        `  || jsonb_build_object('${name}', coalesce(jsonb_agg(DISTINCT value${index}), '[]'))`,
    ),
    'INTO row_count, lookups FROM (',
    ...indent([...query, `LIMIT ${sides * (MAX_ROWS_PER_STATEMENT + 1)}`]),
    ') changed;',
  ];
}

function select(selectors: Selector[], rows: string, ...more: string[]): string {
  const values = selectors.map((selector, index) => `${hexOf(selector)} AS value${index}`);
  return `SELECT ${[...values, ...more].join(', ')} FROM ${rows} r`;
}

/** Finds what `collect` wrote. */
export function selectorsIn(body: string): string[] {
  return Array.from(
    body.matchAll(/jsonb_build_object\('([^']+)', coalesce\(/g),
    ([, name]) => name!,
  );
}

/** Finds what `hexOf` wrote. */
export function valuesIn(body: string): RecordedValue[] {
  return valuesMatching(body, /convert_to\(left\((\S*?(r\."([^"]+)").*?), \d+\), 'UTF8'\)/g);
}

function hexOf({ column }: Selector): string {
  if (!column) return "''::text";
  const text = column.spelling!.sql(`r."${column.name}"`);
  return `encode(convert_to(left(${text}, ${MAX_VALUE_LENGTH}), 'UTF8'), 'hex')`;
}
