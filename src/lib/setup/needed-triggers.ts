import { declarationsFromKeys, learnFromTriggers } from '../rows/by-name.js';
import { isSimple, NotInSchema } from '../rows/catalog/catalog.js';
import { CATALOGS, Table } from '../rows/catalog/table.js';
import { readTriggers } from '../rows/triggers/installed-triggers.js';
import { describeBlindSpot, planWatches, type WatchPlan } from '../rows/watch-plan.js';
import type { WatchedTable } from '../rows/watch.js';
import { type DatabaseSource, queryableOf } from '../stores/database/queryable.js';

/** A table that is given by name is watched by the columns of its keys and indexes. */
export type TablesToWatch = Iterable<WatchedTable | string>;

export interface TriggerOptions {
  /**
   * Columns such as `users.karma`. An update of only these does not outdate the values whose SQL
   * cannot read them.
   */
  hot?: readonly string[];
  /** Whether the other tables keep their triggers. Default false. */
  keepOthers?: boolean;
}

const OWN_TABLE = /^breakwater_/i;
/** Where the usual tools keep the list of their migrations. */
const TOOLS_TABLE = /^_*(\w+_)?migrations?(_lock)?$|^(typeorm_metadata|SequelizeMeta)$/i;

/** The tables that hold the app's data. */
export async function appTables(source: DatabaseSource): Promise<string[]> {
  const database = queryableOf(source);
  const all = await CATALOGS[database.dialect].listTables(database);
  return all.filter(
    (name) => name.split('.').every(isSimple) && !OWN_TABLE.test(name) && !TOOLS_TABLE.test(name),
  );
}

/** Throws if a table cannot have triggers. */
export async function planTriggers(
  source: DatabaseSource,
  tables: TablesToWatch,
  { hot = [], keepOthers }: TriggerOptions,
): Promise<WatchPlan> {
  const database = queryableOf(source);
  const given = [...tables];
  const hotColumns = new Map<string, string[]>();
  for (const name of given.filter((one) => typeof one === 'string')) {
    hotColumns.set((await tableNamed(source, name)).name, []);
  }
  for (const column of hot) {
    const [, table, name] = /^(.+)\.([^.]+)$/.exec(column.trim()) ?? [];
    if (!table || !name) throw new Error(`Name a hot column as TABLE.COLUMN, and not "${column}".`);
    const { name: found } = await tableNamed(source, table);
    hotColumns.set(found, [...(hotColumns.get(found) ?? []), name]);
  }

  const watched = given.filter((one) => typeof one !== 'string');
  for (const [name, columns] of hotColumns) {
    watched.push(...declarationsFromKeys(await Table.describe(source, name), columns));
  }
  const installed = keepOthers ? await readTriggers(database) : [];
  for (const { table, declared } of await learnFromTriggers(source, installed, database)) {
    // The triggers cannot show which columns were hot, and which were added later.
    if (!hotColumns.has(table.name) || !declared.onlyWhenChanged) watched.push(declared);
  }

  const plan = await planWatches(source, watched);
  for (const { error } of plan.unmatched.values()) throw error;
  // On PostgreSQL a blind spot means that the wrong table is watched. On MySQL it is a foreign
  // key, and the triggers start to count once that is mended.
  for (const table of database.dialect === 'postgres' ? plan.tables.values() : []) {
    if (table.blindSpot && table.recordedBy === 'triggers')
      throw new Error(describeBlindSpot(table));
  }
  return plan;
}

/** Takes another letter case too, if that can mean only one table. */
async function tableNamed(source: DatabaseSource, given: string): Promise<Table> {
  const name = given.trim();
  if (OWN_TABLE.test(name)) throw new Error(`${name} is one of Breakwater's own tables.`);
  try {
    return await Table.describe(source, name);
  } catch (cause) {
    if (!(cause instanceof NotInSchema)) throw cause;
    const all = await appTables(source);
    const [alike, ...others] = all.filter((one) => one.toLowerCase() === name.toLowerCase());
    if (alike && others.length === 0) return Table.describe(source, alike);
    throw new Error(`${cause.message} Its tables are: ${all.join(', ') || 'none'}.`, { cause });
  }
}
