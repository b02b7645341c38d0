import { type DatabaseSource, queryableOf } from '../../database/queryable.js';
import { type Cascade, readCascades } from '../../database/tables/cascades.js';
import type { StoredTable } from '../../database/tables/catalog.js';
import { TRIGGER_DIALECTS } from '../../database/triggers/installed-triggers.js';
import type { TableLookups, Trigger } from '../../database/triggers/trigger.js';
import { Lookups } from './lookups.js';
import type { WatchedTable } from './watch.js';

export interface PlannedTable
  extends TableLookups, Pick<StoredTable, 'writtenAs'>, Pick<WatchedTable, 'recordedBy'> {}

/** What a list of `watch` declarations requires in one database. */
export interface WatchPlan {
  declarations: Map<WatchedTable, Lookups>;
  /** A table may be declared several times. A change to it covers the lookups of them all. */
  tables: Map<string, PlannedTable>;
  cascades: Cascade[];
  /** The triggers that have to be installed. */
  triggers: Trigger[];
}

export async function planWatches(
  source: DatabaseSource,
  watched: Iterable<WatchedTable>,
): Promise<WatchPlan> {
  const declarations = new Map<WatchedTable, Lookups>();
  const tables = new Map<string, PlannedTable>();
  for (const declared of watched) {
    const lookups = await Lookups.of(source, declared);
    declarations.set(declared, lookups);
    const { name, stored } = lookups.table;
    const { recordedBy } = declared;
    const table = tables.get(name) ?? { ...stored, recordedBy, lookups: [] };
    if (table.recordedBy !== recordedBy) {
      throw new Error(`The declarations of ${name} differ in recordedBy. Give them all the same.`);
    }
    const byName = new Map([...table.lookups, ...lookups.all].map((one) => [one.name, one]));
    table.lookups = [...byName.keys()].toSorted().map((one) => byName.get(one)!);
    table.exactCascades ||= declared.exactCascades;
    table.everyUpdateCounts ||= !declared.onlyWhenChanged;
    tables.set(name, table);
  }
  const database = queryableOf(source);
  const cascades = await readCascades(database);
  const triggered = [...tables.values()].filter(({ recordedBy }) => recordedBy === 'triggers');
  const triggers = TRIGGER_DIALECTS[database.dialect].triggersFor(triggered, cascades);
  return { declarations, tables, cascades, triggers };
}
