import type { Queryable } from '../../../stores/database/queryable.js';
import {
  blindSpotOf,
  familyOf,
  HOME_SCHEMA,
  RELATIONS,
} from '../../../stores/database/catalog/postgres-relations.js';
import { type InstalledTrigger, roleOf } from '../trigger.js';
import { headingOf, MERGE_GUARD, OUTBOX } from './function-body.js';
import { EVENTS, installSql, OUR_NAMES } from './install-sql.js';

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
