import type { Queryable } from '../../queryable.js';
import { blindSpotOf, familyOf, HOME_SCHEMA, RELATIONS } from '../../tables/postgres-relations.js';
import { type InstalledTrigger, roleOf } from '../trigger.js';
import { headingOf, OUTBOX } from './function-body.js';
import { EVENTS, installSql, OUR_NAMES } from './install-sql.js';

interface FunctionRow {
  name: string;
  body: string;
  outbox: string;
  isOrphan: boolean;
  blindSpot: string | null;
  /**
   * The table, partitions or inheritance children that lack a trigger. `disabled` lists those that
   * have a trigger which does not always fire.
   */
  bare: string | null;
  disabled: string | null;
  revision: string | null;
}

/**
 * `xmin` is the transaction that last changed a trigger's row in the catalog. So the revision shows
 * a trigger that was switched off and on again, and a partition that has come or gone.
 */
const FUNCTIONS = `
  SELECT proname AS name, prosrc AS body, pronamespace::regnamespace || '.breakwater_outbox' AS outbox,
         r.oid IS NULL AS "isOrphan", ${blindSpotOf('family')} AS "blindSpot", members.*
  FROM pg_proc p
  LEFT JOIN ${RELATIONS} r ON r.name = substring(prosrc FROM 'changes to ([^[:space:],]+)')
  CROSS JOIN LATERAL (SELECT ${familyOf('r.oid')} AS family OFFSET 0) f
  CROSS JOIN LATERAL (
    SELECT string_agg(member::regclass::text, ', ') FILTER (WHERE count < ${Object.keys(EVENTS).length}) AS bare,
           string_agg(member::regclass::text, ', ') FILTER (WHERE NOT always) AS disabled,
           string_agg(concat(member, ':', changed), ' ' ORDER BY member) AS revision
    FROM unnest(family) member, LATERAL (
      SELECT count(*), bool_and(tgenabled = 'A') AS always,
             string_agg(xmin::text, ',' ORDER BY tgname) AS changed
      FROM pg_trigger WHERE tgrelid = member AND tgfoid = p.oid
    ) own
  ) members
  WHERE pronamespace = ${HOME_SCHEMA} AND proname ~ ${OUR_NAMES} ORDER BY proname`;

export async function readTriggers(database: Queryable): Promise<InstalledTrigger[]> {
  const rows = await database.query<FunctionRow>(FUNCTIONS);
  return rows.map((row) => {
    const { name, isOrphan, revision } = row;
    // A migration that was checked out on Windows leaves CRLF line endings in the body.
    const stored = row.body.replaceAll('\r', '').trim();
    const body = stored.replace(/(?<=INSERT INTO ).*\.breakwater_outbox/, () => OUTBOX);
    const heading = headingOf(body);
    const sql = installSql(name, heading.table, body);
    const state = { flaw: flawOf(row, heading.table), revision: revision ?? undefined, isOrphan };
    return { name, role: roleOf(name)!, sql, ...heading, ...state };
  });
}

function flawOf(row: FunctionRow, table: string): string | undefined {
  if (row.isOrphan) return `The table ${table} is gone.`;
  if (row.blindSpot) return row.blindSpot;
  if (row.bare) return `No triggers record the changes to ${row.bare}.`;
  if (row.disabled)
    return `A trigger on ${row.disabled} is disabled, or is no longer ENABLE ALWAYS.`;
  if (row.body.includes(`INTO ${row.outbox} `)) return undefined;
  return `The triggers on ${table} write to the outbox of another schema.`;
}
