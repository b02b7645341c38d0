// The statements that install and remove a table's function and triggers. They run as one DO block,
// which is atomic behind any pooler. It looks up schemas and partitions when it runs, because they may
// differ between the database on which a migration was generated and the one on which it runs.
import { familyOf } from '../../stores/database/postgres/relations.js';
import { headOf, nameOf, roleOf } from './trigger.js';

/** Each event, with the rows that its trigger passes to the function. */
export const EVENTS = {
  insert: 'REFERENCING NEW TABLE AS new_rows',
  update: 'REFERENCING OLD TABLE AS old_rows NEW TABLE AS new_rows',
  delete: 'REFERENCING OLD TABLE AS old_rows',
  truncate: '',
};

/** A pattern for `proname` that matches our functions. `roleOf` accepts the same names. */
export const OUR_NAMES = "'^breakwater_[a-z0-9_]+_[0-9a-f]{8}_[0-9a-f]{8}$'";

const HOME =
  "home regnamespace := (SELECT relnamespace FROM pg_class WHERE oid = 'breakwater_outbox'::regclass);";
const REPOINT = 'CREATE OR REPLACE TRIGGER';
/** About a minute of tries to lock the tables. */
const MAX_TRIES = 150;
const TAKE_TURNS = "PERFORM pg_advisory_xact_lock(hashtext('breakwater triggers'));";

/**
 * The function runs as its owner, so a writer needs no privilege on the outbox. That is safe
 * because it looks up names only in pg_catalog, and no other role may attach it to a table.
 * DateStyle and extra_float_digits keep the writer's settings from changing the text of a value.
 * JIT is off, because a plan that was made for a large statement would be compiled again for each
 * small one.
 */
const SETTINGS = `SECURITY DEFINER SET search_path = pg_catalog, pg_temp
    SET DateStyle = ISO SET extra_float_digits = 3 SET jit = off`;

function familyNamed(table: string): string {
  const quoted = table.replace(/[^.]+/g, '"$&"');
  return familyOf(`${table.includes('.') ? `'${quoted}'` : `(home || '.${quoted}')`}::regclass`);
}

/**
 * A trigger that is there already is pointed at the new function. Dropping it would lock out the
 * table's readers too. ENABLE ALWAYS makes it fire under `session_replication_role = replica`.
 */
export function installSql(name: string, table: string, body: string): string {
  const events = Object.entries(EVENTS).map(([event, rows]) => `('${event}', '${rows}')`);
  return `DO $install$ /* ${name} on ${table} */
DECLARE
  ${HOME}
  family oid[] := ${familyNamed(table)};
  recorder text := home || '.${name}()';
  item record;
BEGIN
  ${TAKE_TURNS}
  IF NOT has_table_privilege('breakwater_outbox', 'INSERT') THEN
    RAISE insufficient_privilege USING MESSAGE = 'permission denied to insert into breakwater_outbox';
  END IF;
  EXECUTE format($create$CREATE OR REPLACE FUNCTION %2$s RETURNS trigger LANGUAGE plpgsql
    ${SETTINGS} AS $body$
${body}
$body$ $create$, home, recorder);
  EXECUTE format('REVOKE ALL ON FUNCTION %s FROM PUBLIC', recorder);
  FOR item IN
    SELECT member::regclass, event, passed, coalesce(tgname, prefix || event) AS name FROM unnest(family) member
    CROSS JOIN (VALUES
      ${events.join(',\n      ')}
    ) events(event, passed)
    CROSS JOIN concat('breakwater_${roleOf(name)}_') prefix
    LEFT JOIN pg_trigger ON tgrelid = member AND tgname::text ^@ prefix AND tgname ~ (event || '$')
    WHERE (tgenabled = 'A' AND tgfoid = recorder::regprocedure) IS NOT TRUE
  LOOP
    EXECUTE format('${REPOINT} %I AFTER %s ON %s %s FOR EACH STATEMENT EXECUTE FUNCTION %s',
      item.name, item.event, item.member, item.passed, recorder);
    EXECUTE format('ALTER TABLE ONLY %s ENABLE ALWAYS TRIGGER %I', item.member, item.name);
  END LOOP;
  FOR item IN SELECT * FROM pg_trigger WHERE tgfoid = recorder::regprocedure AND tgrelid <> ALL (family) LOOP
    EXECUTE format('DROP TRIGGER %I ON %s', item.tgname, item.tgrelid::regclass);
  END LOOP;
END $install$`;
}

/**
 * Runs these statements of `installSql`, and drops our other functions with their triggers. Another
 * schema's outbox keeps its own.
 *
 * It locks every table that it will change before it changes any. Taking the locks on the way would
 * deadlock with a transaction of the app that holds one lock and wants another. For the same
 * reason it waits long only for the first table, while it holds nothing. If it cannot get the others
 * before the server would look for a deadlock, it lets all go, and starts with the busy table.
 */
export function replaceSql(statements: string[]): string {
  const wanted = statements.map((sql) => {
    const [, table] = / on (\S+) \*\/$/.exec(headOf(sql))!;
    // A migration that an earlier version generated adds triggers beside the old ones.
    const reused = sql.includes(REPOINT) ? roleOf(nameOf(sql)) : '';
    return `\n          UNION ALL SELECT '${nameOf(sql)}', 'breakwater_${reused}_', unnest(${familyNamed(table!)})`;
  });
  return `DO $replace$
DECLARE
  ${HOME}
  own_limit text := current_setting('lock_timeout');
  item record;
  busy regclass;
  give_up timestamptz;
  holds_any boolean;
  unwanted regprocedure;
BEGIN
  ${TAKE_TURNS}
  FOR try IN 1..${MAX_TRIES} LOOP
    holds_any := false;
    give_up := clock_timestamp() + least(try * interval '5 ms', current_setting('deadlock_timeout')::interval / 2);
    BEGIN
      FOR item IN
        WITH wanted(name, reused, member) AS (
          SELECT NULL::text, NULL::text, NULL::oid WHERE false${wanted.join('')}
        ), installed(name, member, firing) AS (
          SELECT proname::text, tgrelid, count(*) FILTER (WHERE tgenabled = 'A')
          FROM pg_trigger JOIN pg_proc p ON p.oid = tgfoid
          WHERE pronamespace = home AND proname ~ ${OUR_NAMES} GROUP BY 1, 2
        )
        SELECT member::regclass, bool_or(wanted.name IS NULL AND NOT EXISTS (
          SELECT FROM wanted heir WHERE heir.member = installed.member AND installed.name ^@ heir.reused)) AS drops
        FROM wanted FULL JOIN installed USING (name, member)
        WHERE wanted.name IS NULL OR firing IS DISTINCT FROM ${Object.keys(EVENTS).length}
        GROUP BY member ORDER BY member::regclass = busy DESC
      LOOP
        busy := item.member;
        IF holds_any THEN
          PERFORM set_config('lock_timeout',
            greatest(1, extract(epoch FROM give_up - clock_timestamp()) * 1000)::int::text, true);
        END IF;
        EXECUTE format('LOCK TABLE ONLY %s IN %s EXCLUSIVE MODE', busy,
          CASE WHEN item.drops THEN 'ACCESS' ELSE 'SHARE ROW' END);
        holds_any := true;
      END LOOP;
      EXIT;
    EXCEPTION WHEN lock_not_available THEN
      IF NOT holds_any OR try = ${MAX_TRIES} THEN RAISE; END IF;
      PERFORM pg_sleep(0.02);
    END;
  END LOOP;
  PERFORM set_config('lock_timeout', own_limit, true);
${statements.map((sql) => `\n${sql};\n`).join('')}
  FOR unwanted IN
    SELECT oid FROM pg_proc WHERE pronamespace = home AND proname ~ ${OUR_NAMES}
      AND proname <> ALL ('{${statements.map(nameOf).join(', ')}}')
  LOOP
    EXECUTE format('DROP FUNCTION %s CASCADE', unwanted);
  END LOOP;
END $replace$`;
}
