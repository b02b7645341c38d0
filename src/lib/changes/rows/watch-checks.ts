import type { Queryable } from '../../database/queryable.js';
import { parentsOf } from '../../database/tables/cascades.js';
import { readTriggers } from '../../database/triggers/installed-triggers.js';
import { headOf, type InstalledTrigger, type Trigger } from '../../database/triggers/trigger.js';
import type { WatchPlan } from './watch-plan.js';

const GENERATE =
  'Generate a migration with `npx breakwater triggers DECLARATIONS.js --data-source DATA-SOURCE.js`, and run it. ' +
  'Without TypeORM, leave out `--data-source`: the command then reads DATABASE_URL, and prints SQL, or runs it with `--install`.';

/**
 * Compares the declarations with the database. Throws if changes would not be recorded. Gives
 * warnings for setups that are safe but cause extra reloads, and for cascades that the app's code
 * may not record.
 */
export async function checkWatches(database: Queryable, plan: WatchPlan): Promise<string[]> {
  const unusable = [...plan.declarations.values()].flatMap(({ table, unusable: columns }) =>
    columns.map(
      ({ name, described }) =>
        `${table.name}.${name} is of type ${described}, so Breakwater cannot tell which ` +
        'of its values are equal. A condition on it depends on the whole table.',
    ),
  );
  return [...(await checkTriggers(database, plan)), ...unusable, ...cascadeWarnings(plan)];
}

/**
 * Gives the triggers that are needed and not installed. A trigger that was made for other
 * declarations is enough if it records every change that these need. That is safe because its
 * `covers` tag lists the lookups that it knows.
 */
export function missingTriggers({ triggers }: WatchPlan, installed: InstalledTrigger[]): Trigger[] {
  return triggers.filter(
    (needed) => !inRoleOf(needed, installed).some((one) => !shortfallOf(one, needed)),
  );
}

function inRoleOf({ role, table }: Trigger, installed: InstalledTrigger[]): InstalledTrigger[] {
  return installed.filter((one) => one.role === role && one.table === table);
}

function shortfallOf(
  { table, flaw, onlyWhenChanged: seen }: InstalledTrigger,
  needed: Trigger,
): string | undefined {
  if (flaw) return flaw;
  if (!seen || needed.onlyWhenChanged?.every((column) => seen.includes(column))) return undefined;
  return (
    `The triggers on ${table} record an UPDATE only if it changes ${seen.join(', ')}, ` +
    'and the declarations need more.'
  );
}

async function checkTriggers(database: Queryable, plan: WatchPlan): Promise<string[]> {
  if (plan.triggers.length === 0) return [];
  const installed = await readTriggers(database);
  const missing = missingTriggers(plan, installed);
  if (missing.length > 0) {
    const hidden =
      database.dialect === 'mysql'
        ? `If you have, this account cannot see the triggers: grant it TRIGGER on ${tablesOf(missing)}. `
        : '';
    throw new Error(
      `${describeMissing(missing, installed)} ${GENERATE} ${hidden}` +
        "For a table whose changes your code records, declare recordedBy: 'app'.",
    );
  }
  const heads = installed.map(({ sql }) => headOf(sql));
  const lacking = plan.triggers.filter(({ sql }) => !heads.includes(headOf(sql)));
  if (lacking.length === 0) return [];
  return [
    `The triggers on ${tablesOf(lacking)} were made for other declarations. A value that depends ` +
      `on a column that they lack is reloaded after every write to its table. ${GENERATE}`,
  ];
}

export function describeMissing(missing: Trigger[], installed: InstalledTrigger[]): string {
  const shortfalls = missing.flatMap((needed) =>
    inRoleOf(needed, installed).map((one) => shortfallOf(one, needed)),
  );
  if (shortfalls.length > 0) return shortfalls.join(' ');
  const own = missing.filter(({ cascadesTo }) => !cascadesTo);
  if (own.length > 0) return `No triggers record the changes to ${tablesOf(own)}.`;
  const cascades = new Set(
    missing.map(({ table, cascadesTo }) => `from ${table} to ${cascadesTo}`),
  );
  return `A foreign key cascades ${[...cascades].join(' and ')}, and no trigger records that.`;
}

function tablesOf(triggers: Trigger[]): string {
  return [...new Set(triggers.map(({ table }) => table))].join(', ');
}

function cascadeWarnings({ tables, cascades }: WatchPlan): string[] {
  return [...tables.values()].flatMap(({ name, recordedBy }) => {
    const above = parentsOf(name, cascades);
    if (recordedBy !== 'app' || above.length === 0) return [];
    return (
      `A foreign key cascades from ${above.join(', ')} to ${name}, so the server changes rows ` +
      "that your code does not name. Record those too, or leave the table to recordedBy: 'triggers'."
    );
  });
}
