import { HOME_SCHEMA } from '../../stores/database/postgres/home.js';
import { blindSpotOf, familyOf, RELATIONS } from '../../stores/database/postgres/relations.js';
import type { Queryable } from '../../stores/database/queryable.js';
import { bodyOf, headingOf, MERGE_GUARD, OUTBOX, selectorsIn, valuesIn } from './postgres-body.js';
import { EVENTS, installSql, OUR_NAMES, replaceSql } from './postgres-install.js';
import {
  BREAKPOINT,
  couldNotCreate,
  type InstalledTrigger,
  roleOf,
  shortHash,
  type TableSelectors,
  type Trigger,
  type TriggerDialect,
} from './trigger.js';

const INSUFFICIENT_PRIVILEGE = '42501';
const RIGHTS =
  'Use the role that owns the watched tables. It also needs CREATE on the schema of ' +
  "Breakwater's tables, INSERT on breakwater_outbox, and SELECT, INSERT and UPDATE on breakwater_epoch";

const NEW_EPOCH = `INSERT INTO breakwater_epoch VALUES (1, gen_random_uuid())
  ON CONFLICT (id) DO UPDATE SET token = excluded.token`;

export const postgresTriggers: TriggerDialect = {
  // A cascade needs nothing more: PostgreSQL fires the child table's own triggers.
  triggersFor: (tables) => tables.map(triggerOf).toSorted((a, b) => (a.name < b.name ? -1 : 1)),
  read: readTriggers,
  valuesIn,
  selectorsIn,
  outboxProbe: "SELECT 1 WHERE to_regclass('breakwater_outbox') IS NOT NULL",
  migrations: ['SetUpBreakwaterOnPostgres1798500000001'],
  script: (statements, _installed, _delimiter, first) =>
    `${[...first, ...steps(statements)].join(`;\n${BREAKPOINT}\n`)};\n`,

  async replace(database, statements) {
    for (const sql of steps(statements)) await database.query(sql).catch(withFix);
  },
};

function triggerOf(table: TableSelectors): Trigger {
  const body = bodyOf(table);
  // A name is limited to 63 bytes, and a trigger's name is the function's name plus the event.
  const readable = table.name.replace(/\W/g, '_').slice(0, 25).toLowerCase();
  const role = `${readable}_${shortHash(table.name)}`;
  const name = `breakwater_${role}_${shortHash(body)}`;
  return { name, role, ...headingOf(body), sql: installSql(name, table.name, body) };
}

function steps(statements: string[]): string[] {
  return [replaceSql(statements), NEW_EPOCH];
}

function withFix(cause: Error & { code?: string }): never {
  throw couldNotCreate(cause, cause.code === INSUFFICIENT_PRIVILEGE ? RIGHTS : undefined);
}

interface FunctionRow {
  name: string;
  body: string;
  outbox: string;
  isOrphan: boolean;
  isPartitioned: boolean | null;
  blindSpot: string | null;
  /**
   * The table, partitions or inheritance children that lack a trigger. `disabled` lists those that
   * have a trigger which does not always fire.
   */
  bare: string | null;
  disabled: string | null;
}

const FUNCTIONS = `
  SELECT proname AS name, prosrc AS body, pronamespace::regnamespace || '.breakwater_outbox' AS outbox,
         r.oid IS NULL AS "isOrphan", relkind = 'p' AS "isPartitioned",
         ${blindSpotOf('family')} AS "blindSpot", members.*
  FROM pg_proc p
  LEFT JOIN ${RELATIONS} r ON r.name = substring(prosrc FROM 'changes to ([^[:space:],]+)')
  CROSS JOIN LATERAL (SELECT ${familyOf('r.oid')} AS family OFFSET 0) f
  CROSS JOIN LATERAL (
    SELECT string_agg(member::regclass::text, ', ') FILTER (WHERE count < ${Object.keys(EVENTS).length}) AS bare,
           string_agg(member::regclass::text, ', ') FILTER (WHERE NOT always) AS disabled
    FROM unnest(family) member, LATERAL (
      SELECT count(*), bool_and(tgenabled = 'A') AS always
      FROM pg_trigger WHERE tgrelid = member AND tgfoid = p.oid
    ) own
  ) members
  WHERE pronamespace = ${HOME_SCHEMA} AND proname ~ ${OUR_NAMES} ORDER BY proname`;

export async function readTriggers(database: Queryable): Promise<InstalledTrigger[]> {
  const rows = await database.query<FunctionRow>(FUNCTIONS);
  return rows.map((row) => {
    const { name, isOrphan } = row;
    // A migration that was checked out on Windows leaves CRLF line endings in the body.
    const stored = row.body.replaceAll('\r', '').trim();
    const body = stored.replace(
      /(?<=INSERT INTO |LOCK TABLE ).*\.breakwater_outbox/g,
      () => OUTBOX,
    );
    const heading = headingOf(body);
    const sql = installSql(name, heading.table, body);
    const state = { flaw: flawOf(row, heading.table), isOrphan };
    return { name, role: roleOf(name)!, sql, ...heading, ...state };
  });
}

function flawOf(row: FunctionRow, table: string): string | undefined {
  if (row.isOrphan) return `The table ${table} is gone.`;
  if (row.blindSpot) return row.blindSpot;
  if (row.bare) return `No triggers record the changes to ${row.bare}.`;
  if (row.disabled)
    return `A trigger on ${row.disabled} is disabled, or is no longer ENABLE ALWAYS.`;
  if (row.isPartitioned && !MERGE_GUARD.every((line) => row.body.includes(line)))
    return `The triggers on ${table} miss a row that MERGE moves to another partition.`;
  if (row.body.includes(`INTO ${row.outbox} `)) return undefined;
  return `The triggers on ${table} write to the outbox of another schema.`;
}
