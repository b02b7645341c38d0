import { readTriggers } from '../rows/triggers/installed-triggers.js';
import type { InstalledTrigger } from '../rows/triggers/trigger.js';
import { checkWatches, GENERATE } from '../rows/watch-checks.js';
import { planWatches } from '../rows/watch-plan.js';
import { watch, type WatchedTable } from '../rows/watch.js';
import { type DatabaseSource, queryableOf } from '../stores/database/queryable.js';
import { checkOwnTables } from './own-tables.js';

export interface SchemaReport {
  /** The watched tables that were checked. */
  tables: string[];
  /** What does not fit, each with its fix. */
  problems: string[];
  /** What is safe, but keeps values from being cached, or has them reloaded more often. */
  warnings: string[];
}

/**
 * Checks whether Breakwater's tables and triggers fit the schema. Without declarations, it checks
 * the tables that have triggers. It changes nothing.
 */
export async function checkSchema(
  source: DatabaseSource,
  declared?: Iterable<WatchedTable>,
): Promise<SchemaReport> {
  const database = queryableOf(source);
  const problems = await checkOwnTables(database);
  const installed = declared ? [] : await readTriggers(database);
  for (const { table } of installed.filter(({ isOrphan }) => isOrphan)) {
    problems.push(
      `The table ${table} is gone or renamed, but its trigger function is left. ${GENERATE}`,
    );
  }
  const plan = await planWatches(source, declared ?? declarationsOf(installed));
  const found = await checkWatches(database, plan);
  // Declarations that we made up from the triggers differ from the app's, which is worth no warning.
  const warnings = declared ? found.warnings : [];
  for (const { why, isIntended } of found.uncached.values()) {
    (isIntended ? warnings : problems).push(why);
  }
  return { tables: [...plan.tables.keys()], problems, warnings };
}

/** The least that these triggers claim to record. */
function declarationsOf(installed: InstalledTrigger[]): WatchedTable[] {
  // On MySQL, a BEFORE trigger only records a cascade to another table.
  const own = installed.filter(
    ({ sql, isOrphan }) => !isOrphan && !/^CREATE TRIGGER \w+ BEFORE /.test(sql),
  );
  const byTable = new Map(own.map(({ table, onlyWhenChanged }) => [table, onlyWhenChanged]));
  return [...byTable].map(([table, onlyWhenChanged]) =>
    watch<Record<string, unknown>>(table, { onlyWhenChanged }),
  );
}
