import { readTriggers } from '../rows/triggers/installed-triggers.js';
import { checkWatches } from '../rows/watch-checks.js';
import { planWatches } from '../rows/watch-plan.js';
import type { WatchedTable } from '../rows/watch.js';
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
 * Checks whether Breakwater's tables and triggers fit the schema, for these declarations and for
 * every table that has triggers. It changes nothing.
 */
export async function checkSchema(
  source: DatabaseSource,
  declared: Iterable<WatchedTable> = [],
): Promise<SchemaReport> {
  const database = queryableOf(source);
  const problems = await checkOwnTables(database);
  const installed = await readTriggers(database);
  for (const { table } of installed.filter(({ isOrphan }) => isOrphan)) {
    problems.push(
      `The table ${table} is gone or renamed, but its trigger function is left. Run \`npx breakwater setup\` to remove it, and name the table if it has a new name.`,
    );
  }
  const plan = await planWatches(source, declared, installed);
  const { uncached, warnings } = checkWatches(plan, installed, database.dialect);
  for (const { why, isIntended } of uncached.values()) {
    (isIntended ? warnings : problems).push(why);
  }
  return { tables: [...plan.tables.keys()], problems, warnings };
}
