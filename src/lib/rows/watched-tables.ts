import { Injectable } from '@nestjs/common';
import { type DatabaseSource, type Queryable, queryableOf } from '../stores/database/queryable.js';
import { anyTagOf, keysOnlyTag } from '../core/log/tags.js';
import { type Selectors, type RowChange, valuesOf } from './selectors.js';
import { tableTag, tagsOfChange } from '../core/log/row-tags.js';
import { checkWatches, type Findings } from './watch-checks.js';
import { planWatches, type WatchPlan } from './watch-plan.js';
import { type Dependency, WatchedTable } from './watch.js';

/** A wide tag that is recorded when the definition of any view changes. No table has this name. */
export const VIEWS_TAG = '@(views)';

/** The tables that this app has declared. It turns conditions and changes into tags. */
@Injectable()
export class WatchedTables {
  /**
   * Missing until the boot has read the schema, and in an app that watches no table. It is replaced
   * when the schema changes.
   */
  plan: WatchPlan | undefined;
  readonly declared = new Set<WatchedTable>();
  private uncached: Findings['uncached'] = new Map();

  /** The wide tags of the tables whose values must not be cached. */
  get uncachedTags(): string[] {
    const unmatched = [...(this.plan?.unmatched.values() ?? [])].flatMap(({ table }) =>
      possibleTagsOf(table),
    );
    return [...[...this.uncached.keys()].map(tableTag), ...unmatched];
  }

  add(table: WatchedTable): void {
    this.declared.add(table);
  }

  async readSchema(
    source: DatabaseSource,
    database: Queryable = queryableOf(source),
  ): Promise<Findings> {
    const plan = await planWatches(source, this.declared, database);
    const findings = await checkWatches(database, plan);
    // Both change at once, so that a new table is never in the plan before it has been checked.
    this.plan = plan;
    this.uncached = findings.uncached;
    return findings;
  }

  /** Throws if a change to these rows might go unnoticed. */
  tagsOf(dependencies: readonly Dependency[]): string[] {
    return dependencies.flatMap((dependency) => {
      if (!(dependency?.table instanceof WatchedTable)) {
        throw new Error('dependsOn must give a list of table.where(…) and table.all()');
      }
      const unmatched = this.plan?.unmatched.get(dependency.table);
      if (unmatched) this.requireRecorded(unmatched.table);
      const selectors = this.selectorsOf(dependency.table);
      this.requireRecorded(selectors.table.name);
      return selectors.tagsOf(dependency.condition);
    });
  }

  /**
   * The tags for depending on every row and column of a table, or nothing if it is not watched.
   * Throws if a change to it might go unnoticed.
   */
  tagsOfWhole(name: string): string[] | undefined {
    const table = this.plan?.tables.get(name);
    if (!table) return undefined;
    this.requireRecorded(name);
    const skipping = this.plan!.triggers.find((one) => one.table === name && one.onlyWhenChanged);
    if (skipping) {
      throw new Error(
        `the triggers on ${name} record an UPDATE only if it changes ` +
          `${skipping.onlyWhenChanged!.join(', ')}. Add the table to dependsOn`,
      );
    }
    const caches = [...this.plan!.declarations.values()].flatMap((one) =>
      one.table.name === name ? one.declared.caches : [],
    );
    return [anyTagOf(tableTag(name)), ...new Set(caches.map(keysOnlyTag))];
  }

  nameOf(declared: WatchedTable): string {
    return this.selectorsOf(declared).table.name;
  }

  /** Gives the tags of a row change. If no change is given, it gives the table's wide tag. */
  tagsOfChange(declared: WatchedTable, change?: RowChange): string[] {
    // A migration may have added what was missing since the schema was last read.
    const unmatched = this.plan?.unmatched.get(declared);
    if (unmatched) return possibleTagsOf(unmatched.table);
    const { name } = this.selectorsOf(declared).table;
    if (!change) return [tableTag(name)];
    return tagsOfChange(name, valuesOf(this.plan!.tables.get(name)!.selectors, change));
  }

  private requireRecorded(name: string): void {
    const uncached = this.uncached.get(name);
    if (uncached) throw new Error(`it depends on ${name}. ${uncached.why.replace(/\.$/, '')}`);
  }

  private selectorsOf(declared: WatchedTable): Selectors {
    const selectors = this.plan?.declarations.get(declared);
    if (selectors) return selectors;
    const { target } = declared;
    const name =
      typeof target === 'string' ? target : 'options' in target ? target.options.name : target.name;
    throw new Error(`watch(${name}) is not listed in BreakwaterModule.forFeature([…])`);
  }
}

/** Only the database can tell whether a table's stored name includes its schema. */
function possibleTagsOf(declaredName: string): string[] {
  return [...new Set([declaredName, declaredName.split('.').at(-1)!])].map(tableTag);
}
