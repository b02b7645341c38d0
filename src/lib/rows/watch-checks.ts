import type { DialectName } from '../stores/database/queryable.js';
import { parentsOf } from './catalog/cascades.js';
import { TRIGGER_DIALECTS } from './triggers/installed-triggers.js';
import {
  headOf,
  type InstalledTrigger,
  type RecordedValue,
  type Trigger,
} from './triggers/trigger.js';
import { describeBlindSpot, type PlannedTable, type WatchPlan } from './watch-plan.js';

const GENERATE =
  'Generate a migration with `npx breakwater triggers DECLARATIONS.js --data-source DATA-SOURCE.js`, and run it. ' +
  'Without TypeORM, leave out `--data-source`: the command then reads DATABASE_URL, and prints SQL, or runs it with `--install`.';

/** What brings the triggers of these tables in line with their declarations, or with their keys. */
function fixFor(...tables: PlannedTable[]): string {
  if (tables.some(({ isDeclared }) => isDeclared)) return GENERATE;
  return `Run \`npx breakwater setup ${tables.map(({ name }) => name).join(' ')}\`.`;
}

export interface Findings {
  /** The tables whose values must not be cached. */
  uncached: Map<string, Uncached>;
  /** Setups that are safe but cause extra reloads, and cascades that the app may not record. */
  warnings: string[];
}

export interface Uncached {
  /** Sentences that name the cause, and the fix if there is one. */
  why: string;
  /** The schema is as its owner wants it, and nothing is to be mended. */
  isIntended?: boolean;
}

/** Compares the declarations with the database. The schema guard and `breakwater check` share it. */
export function checkWatches(
  plan: WatchPlan,
  installed: InstalledTrigger[],
  dialect: DialectName,
): Findings {
  const triggered = [...plan.tables.values()].filter(({ recordedBy }) => recordedBy === 'triggers');
  const uncached = new Map<string, Uncached>();
  for (const { table, error } of plan.unmatched.values()) {
    uncached.set(table, { why: error.message });
  }
  for (const table of plan.tables.values()) {
    const misfit =
      unfitEngine(table) ??
      (triggered.includes(table) && misfitOf(table, plan, installed, dialect));
    const secured =
      table.hasRowSecurity &&
      `${table.name} has row-level security, so its rows may differ from caller to caller.`;
    const why = [secured, misfit].filter(Boolean).join(' ');
    if (why && !uncached.has(table.name)) uncached.set(table.name, { why, isIntended: !misfit });
  }
  const working = plan.triggers.filter((one) => !uncached.has(one.cascadesTo ?? one.table));
  return {
    uncached,
    warnings: [
      ...otherDeclarationsWarning(plan, working, installed),
      ...unusableWarnings(plan),
      ...cascadeWarnings(plan),
    ],
  };
}

/** It makes no difference here whether a trigger or the app records the write. */
function unfitEngine({ name, engineWithoutTransactions }: PlannedTable): string | undefined {
  if (!engineWithoutTransactions) return undefined;
  return (
    `The engine of ${name}, ${engineWithoutTransactions}, has no transactions, so a write stays ` +
    `even if its record is rolled back. Run ALTER TABLE ${name} ENGINE=InnoDB.`
  );
}

/**
 * Says why the triggers might miss a change to the table, if they might. A trigger that was made
 * for other declarations is enough if it records every change that these need. That is safe because
 * its `covers` tag lists the selectors that it knows.
 */
function misfitOf(
  table: PlannedTable,
  { triggers }: WatchPlan,
  installed: InstalledTrigger[],
  dialect: DialectName,
): string | undefined {
  if (table.blindSpot) return describeBlindSpot(table);
  const shortfallsOf = (needed: Trigger): (string | undefined)[] =>
    installed
      .filter((one) => one.role === needed.role && one.table === needed.table)
      .map((one) => one.flaw ?? skippedUpdates(one, needed) ?? staleColumn(one, needed));
  const staleColumn = (one: Trigger, { cascadesTo }: Trigger): string | undefined =>
    cascadesTo ? undefined : changedColumn(TRIGGER_DIALECTS[dialect].valuesIn(one.sql), table);

  const missing = triggers
    .filter((one) => (one.cascadesTo ?? one.table) === table.name)
    .filter((needed) => !shortfallsOf(needed).includes(undefined));
  if (missing.length === 0) return undefined;
  const shortfalls = [...new Set(missing.flatMap(shortfallsOf))];
  if (shortfalls.length > 0) return `${shortfalls.join(' ')} ${fixFor(table)}`;

  const what = missing.some(({ cascadesTo }) => !cascadesTo)
    ? `No triggers record the changes to ${table.name}.`
    : `A foreign key cascades from ${tablesOf(missing)} to ${table.name}, and no trigger records that.`;
  if (!table.isDeclared) return `${what} ${fixFor(table)}`;
  const hidden =
    dialect === 'mysql'
      ? `If you have, this account cannot see the triggers: grant it TRIGGER on ${tablesOf(missing)}. `
      : '';
  return `${what} ${GENERATE} ${hidden}For a table whose changes your code records, declare recordedBy: 'app'.`;
}

function skippedUpdates(
  { table, onlyWhenChanged: seen }: Trigger,
  needed: Trigger,
): string | undefined {
  if (!seen || needed.onlyWhenChanged?.every((column) => seen.includes(column))) return undefined;
  return (
    `The triggers on ${table} record an UPDATE only if it changes ${seen.join(', ')}, ` +
    'and the declarations need more.'
  );
}

/**
 * A trigger writes a value in the way that suited the column's type when the trigger was made. If
 * the app now writes it in another way, their tags never match.
 */
function changedColumn(values: RecordedValue[], table: PlannedTable): string | undefined {
  for (const { column: name, reference, sql } of values) {
    const column =
      table.columns.find((one) => one.name === name) ??
      table.columns.find((one) => one.name.toLowerCase() === name.toLowerCase());
    if (!column) return `The triggers on ${table.name} record the column ${name}, which is gone.`;
    if (column.spelling && column.spelling.sql(reference) !== sql) {
      return `The triggers on ${table.name} were made before ${name} became ${column.described}.`;
    }
  }
  return undefined;
}

function otherDeclarationsWarning(
  { tables }: WatchPlan,
  needed: Trigger[],
  installed: Trigger[],
): string[] {
  const heads = installed.map(({ sql }) => headOf(sql));
  const lacking = needed.filter(({ sql }) => !heads.includes(headOf(sql)));
  if (lacking.length === 0) return [];
  const watched = new Set(lacking.map(({ table, cascadesTo }) => tables.get(cascadesTo ?? table)!));
  return [
    `The triggers on ${tablesOf(lacking)} were made for other declarations, or by an earlier version. ` +
      `A value that depends on a column that they lack is reloaded after every write to its table. ${fixFor(...watched)}`,
  ];
}

function unusableWarnings({ declarations }: WatchPlan): string[] {
  return [...declarations.values()].flatMap(({ table, unusable }) =>
    unusable.map(
      ({ name, described }) =>
        `${table.name}.${name} is of type ${described}, so Breakwater cannot tell which ` +
        'of its values are equal. A condition on it depends on the whole table.',
    ),
  );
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
