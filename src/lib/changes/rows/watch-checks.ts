import type { Queryable } from '../../database/queryable.js';
import { parentsOf } from '../../database/tables/cascades.js';
import { headOf, readTriggers } from '../../database/triggers/installed-triggers.js';
import type { Trigger } from '../../database/triggers/triggers.js';
import type { WatchPlan } from './watch-plan.js';

const GENERATE =
  'Generate a migration with `npx breakwater triggers DECLARATIONS.js --data-source DATA-SOURCE.js`, and run it.';

/**
 * Compares the declarations with the database. Throws if changes would go unrecorded. Gives a
 * warning for what is safe, but costs reloads, and for what cannot be seen.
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

/** A trigger of other declarations is enough: it records every change, and says which lookups it covers. */
export function missingTriggers({ triggers }: WatchPlan, installed: Trigger[]): Trigger[] {
  return triggers.filter(
    ({ role, table }) => !installed.some((one) => one.role === role && one.table === table),
  );
}

async function checkTriggers(database: Queryable, plan: WatchPlan): Promise<string[]> {
  if (plan.triggers.length === 0) return [];
  const installed = await readTriggers(database);
  const missing = missingTriggers(plan, installed);
  if (missing.length > 0) {
    throw new Error(
      `${describeMissing(missing)} ${GENERATE} If you have, this account cannot see the triggers: ` +
        `grant it TRIGGER on ${tablesOf(missing)}. For a table whose changes your code records, ` +
        "declare recordedBy: 'app'.",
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

function describeMissing(missing: Trigger[]): string {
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
