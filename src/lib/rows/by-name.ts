// A table needs no `watch` in the app. `breakwater setup` makes its declarations from its keys, and
// the app makes the same ones again from the triggers that it finds.
import type { DatabaseSource, Queryable } from '../stores/database/queryable.js';
import { isSimple, NotInSchema } from './catalog/catalog.js';
import { Table } from './catalog/table.js';
import { Selectors } from './selectors.js';
import { TRIGGER_DIALECTS } from './triggers/installed-triggers.js';
import type { InstalledTrigger, TriggerDialect } from './triggers/trigger.js';
import { watch as watchTyped, type WatchedTable } from './watch.js';

const watch = watchTyped<Record<string, unknown>, string>;

/**
 * Records the columns of the table's keys, and the first of each other index. With `hot` columns,
 * a second declaration records the same, except for updates that change only those.
 */
export function declarationsFromKeys(table: Table, hot: readonly string[] = []): WatchedTable[] {
  const columns = table.stored.columns.filter(({ name }) => isSimple(name));
  const by = columns.flatMap(({ name, key, spelling }) => (key && spelling ? name : []));
  if (hot.length === 0) return [watch(table.name, { by })];
  const hotNames = hot.map((name) => table.column(name).name);
  const isCold = (name: string): boolean => !hotNames.includes(name);
  const onlyWhenChanged = columns.map(({ name }) => name).filter(isCold);
  return [watch(table.name, { by }), watch(table.name, { by: by.filter(isCold), onlyWhenChanged })];
}

/** What these triggers record, as declarations. */
export async function learnFromTriggers(
  source: DatabaseSource,
  installed: InstalledTrigger[],
  database: Queryable,
): Promise<Selectors[]> {
  const learnt: Selectors[] = [];
  for (const name of new Set(installed.filter(isOwn).map(({ table }) => table))) {
    if (!name.split('.').every(isSimple)) continue;
    try {
      const table = await Table.describe(source, name, database);
      const declarations = declarationsFromTriggers(
        table,
        installed,
        TRIGGER_DIALECTS[database.dialect],
      );
      learnt.push(...declarations.map((one) => new Selectors(one, table)));
    } catch (error) {
      // It was dropped just now, or this account may not see it.
      if (!(error instanceof NotInSchema)) throw error;
    }
  }
  return learnt;
}

/** It leaves out the columns that the table has lost since. */
function declarationsFromTriggers(
  { name, stored }: Table,
  installed: InstalledTrigger[],
  dialect: TriggerDialect,
): WatchedTable[] {
  const own = installed.filter((one) => one.table === name && isOwn(one));
  const exists = (column: string): boolean => stored.columns.some((one) => one.name === column);
  const exactCascades = installed.some((one) => one.readsChildren === name);
  // A selector is called `slug`, or `slug[slug,title]` if only updates of those columns count.
  const byWhen = new Map<string | undefined, Set<string>>();
  if (own.some(({ onlyWhenChanged }) => !onlyWhenChanged)) byWhen.set(undefined, new Set());
  for (const selector of own.flatMap(({ sql }) => dialect.selectorsIn(sql))) {
    const [column, when] = selector.split(/[[\]]/);
    byWhen.set(when, (byWhen.get(when) ?? new Set<string>()).add(column!));
  }
  return [...byWhen].flatMap(([when, columns]) => {
    const onlyWhenChanged = when?.split(',').filter(Boolean);
    if (onlyWhenChanged?.every(exists) === false) return [];
    return watch(name, { by: [...columns].filter(exists), onlyWhenChanged, exactCascades });
  });
}

/** On MySQL, a BEFORE trigger only records a cascade to another table. */
function isOwn({ sql, isOrphan }: InstalledTrigger): boolean {
  return !isOrphan && !/^CREATE TRIGGER \w+ BEFORE /.test(sql);
}
