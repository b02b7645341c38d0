import { type DatabaseSource, type Queryable, queryableOf } from '../stores/database/queryable.js';
import { learnFromTriggers } from './by-name.js';
import { type Cascade, foreignParentsOf, readCascades } from './catalog/cascades.js';
import { NotInSchema, type StoredTable } from './catalog/catalog.js';
import { fullNameOf } from './catalog/postgres-facts.js';
import { addressOf, Table } from './catalog/table.js';
import { Selectors } from './selectors.js';
import { TRIGGER_DIALECTS } from './triggers/installed-triggers.js';
import type { InstalledTrigger, TableSelectors, Trigger } from './triggers/trigger.js';
import type { WatchedTable } from './watch.js';

export interface PlannedTable
  extends TableSelectors, StoredTable, Pick<WatchedTable, 'recordedBy'> {
  /** False for a table that is known only from its triggers. */
  isDeclared: boolean;
}

/** What a list of `watch` declarations requires in one database. */
export interface WatchPlan {
  declarations: Map<WatchedTable, Selectors>;
  /** Declarations whose table or column is not there yet, with the table's name as they give it. */
  unmatched: Map<WatchedTable, { table: string; error: NotInSchema }>;
  /** A table may be declared several times. A change to it covers the selectors of them all. */
  tables: Map<string, PlannedTable>;
  cascades: Cascade[];
  /** The triggers that have to be installed. */
  triggers: Trigger[];
}

/**
 * `source` knows the entities, and `database` runs the queries. Whatever the `installed` triggers
 * record is in the plan too, as if the app had declared it.
 */
export async function planWatches(
  source: DatabaseSource,
  watched: Iterable<WatchedTable>,
  installed: InstalledTrigger[] = [],
  database: Queryable = queryableOf(source),
): Promise<WatchPlan> {
  const declarations = new Map<WatchedTable, Selectors>();
  const tables = new Map<string, PlannedTable>();
  const unmatched: WatchPlan['unmatched'] = new Map();
  const dialect = TRIGGER_DIALECTS[database.dialect];
  for (const declared of watched) {
    try {
      const selectors = new Selectors(
        declared,
        await Table.describe(source, declared.target, database),
      );
      declarations.set(declared, selectors);
      add(tables, selectors, true);
    } catch (error) {
      if (!(error instanceof NotInSchema)) throw error;
      unmatched.set(declared, { table: fullNameOf(addressOf(source, declared.target)), error });
    }
  }
  for (const learnt of await learnFromTriggers(source, installed, database)) {
    if (tables.get(learnt.table.name)?.recordedBy !== 'app') add(tables, learnt, false);
  }
  const cascades = tables.size > 0 ? await readCascades(database) : [];
  for (const table of database.dialect === 'mysql' ? tables.values() : []) {
    const [parent] = foreignParentsOf(table.name, cascades);
    if (!parent) continue;
    table.blindSpot ??=
      `A foreign key cascades to it from ${parent}, which is in another database. ` +
      'Move that table to this database, or make the foreign key RESTRICT.';
  }
  const triggered = [...tables.values()].filter(({ recordedBy }) => recordedBy === 'triggers');
  const triggers = dialect.triggersFor(triggered, cascades);
  return { declarations, unmatched, tables, cascades, triggers };
}

function add(tables: WatchPlan['tables'], selectors: Selectors, isDeclared: boolean): void {
  const { name, stored } = selectors.table;
  const { recordedBy, exactCascades, onlyWhenChanged } = selectors.declared;
  const table = tables.get(name) ?? { ...stored, recordedBy, isDeclared, selectors: [] };
  if (table.recordedBy !== recordedBy) {
    throw new Error(`The declarations of ${name} differ in recordedBy. Give them all the same.`);
  }
  const byName = new Map([...selectors.all, ...table.selectors].map((one) => [one.name, one]));
  table.selectors = [...byName.keys()].toSorted().map((one) => byName.get(one)!);
  table.exactCascades ||= exactCascades;
  table.everyUpdateCounts ||= !onlyWhenChanged;
  tables.set(name, table);
}

export function describeBlindSpot({ name, blindSpot }: PlannedTable): string {
  return (
    `Triggers cannot record every change to ${name}. ${blindSpot} ` +
    "For a table whose changes your code records, declare recordedBy: 'app'."
  );
}
