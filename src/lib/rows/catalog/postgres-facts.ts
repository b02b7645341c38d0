import { familyOf, RELATIONS, UNRECORDED_LOCK } from '../../stores/database/postgres/relations.js';
import type { Queryable } from '../../stores/database/queryable.js';
import { type FactReader, isSimple, type SchemaFacts, type TableAddress } from './catalog.js';

/**
 * `xmin` is the transaction that last changed a row of the catalog. So these facts also show a
 * change that was undone, such as a trigger that was switched off and on again. TRUNCATE needs no
 * fact, because it fires a trigger. The query locks none of the app's tables.
 */
const OF_TABLE = `concat_ws(' | ', r.oid, to_regclass('breakwater_outbox')::oid,
  -- While a write that found no outbox has not committed, each check finds a change.
  (SELECT clock_timestamp() FROM pg_locks JOIN pg_database d ON d.oid = database
   WHERE locktype = 'advisory' AND classid = ${UNRECORDED_LOCK} AND datname = current_database() LIMIT 1),
  ARRAY(SELECT concat_ws(' ', attnum, xmin) FROM pg_attribute
        WHERE attrelid = r.oid AND attnum > 0 ORDER BY attnum),
  ARRAY(WITH RECURSIVE types(id) AS (
          SELECT atttypid FROM pg_attribute WHERE attrelid = r.oid AND attnum > 0
          UNION SELECT (SELECT greatest(typbasetype, typelem) FROM pg_type WHERE oid = id) FROM types WHERE id > 0)
        SELECT concat_ws(' ', oid, xmin) FROM pg_enum WHERE enumtypid = ANY (ARRAY(SELECT id FROM types)) ORDER BY oid),
  ARRAY(SELECT concat_ws(' ', oid, xmin, (SELECT xmin FROM pg_proc WHERE oid = tgfoid)) FROM pg_trigger
        WHERE tgrelid = ANY (family) AND tgname LIKE 'breakwater%' ORDER BY oid),
  ARRAY(SELECT concat_ws(' ', inhrelid, inhparent, xmin) FROM pg_inherits
        WHERE inhrelid = ANY (family) ORDER BY inhrelid, inhparent),
  ARRAY(SELECT srrelid FROM pg_subscription_rel WHERE srrelid = ANY (family) ORDER BY 1),
  ARRAY(SELECT concat_ws(' ', oid, relrowsecurity,
                 -- A crash empties an unlogged table, and resets the server's statistics.
                 CASE relpersistence WHEN 'u' THEN extract(epoch FROM pg_stat_get_bgwriter_stat_reset_time()) END)
        FROM pg_class WHERE oid = ANY (family) ORDER BY oid))`;

/** A view follows a table that is renamed, so the names of what it reads count too. */
const OF_VIEWS = `
  SELECT NULL, md5(string_agg(concat_ws(' ', rule.oid, rule.xmin, (
           SELECT concat_ws(' ', relnamespace, relname, CASE relkind WHEN 'v' THEN reloptions END)
           FROM pg_class WHERE oid = refobjid)), ',' ORDER BY rule.oid, refobjid))
  FROM pg_rewrite rule, LATERAL (
    SELECT DISTINCT refobjid FROM pg_depend
    WHERE classid = 'pg_rewrite'::regclass AND objid = rule.oid AND refclassid = 'pg_class'::regclass
  ) used
  -- Lower ids are those of the system's own views.
  WHERE ev_class >= 16384 AND (SELECT relpersistence FROM pg_class WHERE oid = ev_class) <> 't'`;

export class PostgresFacts implements FactReader {
  constructor(private readonly database: Queryable) {}

  async read(wanted: TableAddress[]): Promise<SchemaFacts> {
    // Without parameters, the statement and its time limit are one message.
    const names = wanted.map(fullNameOf).filter((name) => name.split('.').every(isSimple));
    const list = (some: string[]): string => `ANY ('{${some.map((one) => `"${one}"`).join()}}')`;
    const rows = await this.database.query<{ name: string | null; facts: string | null }>(`
      SELECT name, ${OF_TABLE} AS facts
      FROM ${RELATIONS} r, LATERAL (SELECT ${familyOf('r.oid')} AS family OFFSET 0) f
      WHERE relname = ${list(names.map((name) => name.split('.').at(-1)!))}
        AND (name = ${list(names)} OR nspname || '.' || relname = ${list(names)}
             OR relname = ${list(names)} AND pg_table_is_visible(r.oid))
      UNION ALL ${OF_VIEWS}`);
    return {
      tables: new Map(rows.flatMap(({ name, facts }) => (name ? [[name, [facts!]]] : []))),
      views: rows.flatMap(({ name, facts }) => (name ? [] : (facts ?? []))),
    };
  }
}

/** Takes `Post` and `blog.Post`, with or without the quotes that SQL would need. */
export function fullNameOf({ schema, name }: TableAddress): string {
  return (schema ? `${schema}.` : '') + name.replaceAll('"', '');
}
