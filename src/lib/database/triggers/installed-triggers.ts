import { invalidateEverything } from '../change-tables.js';
import { hasCode } from '../mysql-errors.js';
import { type Queryable, queryableOf, type SqlSource } from '../queryable.js';
import { quote } from './trigger-sql.js';
import type { Trigger } from './triggers.js';

const OUR_NAME = /^breakwater_(\w+_[\da-f]{8})_[\da-f]{8}$/;

const FIXES = {
  ER_BINLOG_CREATE_ROUTINE_NEED_SUPER:
    'With the binlog on, the account needs SUPER, or else TRIGGER and SET GLOBAL log_bin_trust_function_creators = 1',
  ER_TABLEACCESS_DENIED_ERROR: 'Grant this account TRIGGER on the watched tables',
};

interface TriggerRow extends Pick<Trigger, 'name' | 'table'> {
  timing: string;
  body: string;
}

const TRIGGERS = `
  SELECT TRIGGER_NAME AS name, EVENT_OBJECT_TABLE AS \`table\`, ACTION_STATEMENT AS body,
         CONCAT(ACTION_TIMING, ' ', EVENT_MANIPULATION) AS timing
  FROM information_schema.TRIGGERS WHERE TRIGGER_SCHEMA = DATABASE() ORDER BY name`;

const OUTBOX_TAGS = `
  SELECT 1 FROM information_schema.COLUMNS
  WHERE TABLE_SCHEMA = DATABASE() AND TABLE_NAME = 'breakwater_outbox' AND COLUMN_NAME = 'tags'`;

/** MySQL shows a trigger only to an account that has the TRIGGER right on its table. */
export async function readTriggers(database: Queryable): Promise<Trigger[]> {
  const rows = await database.query<TriggerRow>(TRIGGERS);
  return rows.flatMap(({ name, table, timing, body }) => {
    const role = OUR_NAME.exec(name)?.[1];
    const sql = `CREATE TRIGGER ${name} ${timing} ON ${quote(table)} FOR EACH ROW\n${body}`;
    return role ? { name, role, table, sql } : [];
  });
}

/** The first line of a trigger's SQL holds its name and its table. A table that is renamed keeps its triggers. */
export function headOf(sql: string): string {
  return sql.split('\n', 1)[0]!.trim();
}

/**
 * Leaves exactly these triggers of Breakwater's in the database. It is safe to repeat. The new ones
 * are there before the old ones go, so no change to a table that stays watched falls between.
 */
export async function replaceTriggers(source: SqlSource, statements: string[]): Promise<void> {
  const database = queryableOf(source);
  await requireOutbox(database);
  const installed = await readTriggers(database);
  const unwanted = installed.filter(({ sql }) => !statements.map(headOf).includes(headOf(sql)));
  const drop = (name: string): Promise<unknown> => database.query(`DROP TRIGGER ${quote(name)}`);
  for (const sql of statements) {
    if (installed.some((one) => headOf(one.sql) === headOf(sql))) continue;
    const namesake = unwanted.findIndex(({ name }) => sql.startsWith(`CREATE TRIGGER ${name} `));
    if (namesake >= 0) await drop(unwanted.splice(namesake, 1)[0]!.name);
    await database.query(sql).catch(withFix);
  }
  for (const { name } of unwanted) await drop(name);
  // Redis may hold values from before a time in which a table had no triggers.
  await invalidateEverything(database as Parameters<typeof invalidateEverything>[0]);
}

/** The server accepts a trigger that writes to a missing table, and then fails every write that fires it. */
export async function requireOutbox(database: Queryable): Promise<void> {
  if ((await database.query(OUTBOX_TAGS)).length > 0) return;
  throw new Error(
    "The triggers write to Breakwater's outbox, which is missing or too old. Add " +
      "CreateBreakwaterTables1766620800000 and AddChangeLog1798300000000 to your DataSource's " +
      'migrations, and run them.',
  );
}

function withFix(cause: Error): never {
  const [, fix] = Object.entries(FIXES).find(([code]) => hasCode(cause, code)) ?? [];
  throw fix
    ? new Error(`Could not create a trigger (${cause.message}). ${fix}.`, { cause })
    : cause;
}
