import { Injectable } from '@nestjs/common';
import { type DatabaseSource, type Queryable, queryableOf } from '../stores/database/queryable.js';
import { anyTagOf, keysOnlyTag } from '../core/log/tags.js';
import { type Selectors, type RowChange, valuesOf } from './selectors.js';
import { tableTag, tagsOfChange } from '../core/log/row-tags.js';
import { readTriggers } from './triggers/installed-triggers.js';
import { checkWatches, type Findings } from './watch-checks.js';
import { planWatches, type WatchPlan } from './watch-plan.js';
import { type Dependency, WatchedTable } from './watch.js';

/** A wide tag that is recorded when the definition of any view changes. No table has this name. */
export const VIEWS_TAG = '@(views)';

/** The tables that have triggers, or that this app has declared. It turns conditions and changes into tags. */
@Injectable()
export class WatchedTables {
  /**
   * Missing until the boot has read the schema, and in an app that watches no table. It is replaced
   * when the schema changes.
   */
  plan: WatchPlan | undefined;
  readonly declared = new Set<WatchedTable>();
  private uncached: Findings['uncached'] = new Map();
  private dialect: Queryable['dialect'] | undefined;

  /** The wide tags of the tables whose changes are all recorded. */
  get recordedTags(): string[] {
    const uncached = [...this.uncached.keys()].flatMap(possibleTagsOf);
    const all = [...(this.plan?.tables.keys() ?? [])].map(tableTag);
    return all.filter((tag) => !uncached.includes(tag));
  }

  /** Whether a table cannot be cached until its schema changes. */
  get awaitsMigration(): boolean {
    return this.uncached.size > 0;
  }

  add(table: WatchedTable): void {
    this.declared.add(table);
  }

  async readSchema(
    source: DatabaseSource,
    database: Queryable = queryableOf(source),
  ): Promise<Findings> {
    const installed = await readTriggers(database);
    const plan = await planWatches(source, this.declared, installed, database);
    const findings = checkWatches(plan, installed, (this.dialect = database.dialect));
    // Both change at once, so that a new table is never in the plan before it has been checked.
    this.plan = plan.tables.size + plan.unmatched.size > 0 ? plan : undefined;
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

  /** Throws, and names the fix, unless all these tables are watched. */
  requireWatched(names: string[]): void {
    const missing = names.filter((name) => !this.plan?.tables.has(name)).toSorted();
    if (missing.length === 0) return;
    const hidden =
      this.dialect === 'mysql' ? ' If you have, grant this account TRIGGER, to see them.' : '';
    throw new Error(
      `no triggers record the changes to ${missing.join(', ')}. Run \`npx breakwater setup ` +
        `${missing.join(' ')}\`.${hidden} List a table that never changes in \`unchangingTables\``,
    );
  }

  /** What every read of a watched table depends on. Throws if a change to it might go unnoticed. */
  tagsOfAnyRead(name: string): string[] {
    this.requireWatched([name]);
    this.requireRecorded(name);
    const caches = [...this.plan!.declarations.values()].flatMap((one) =>
      one.table.name === name ? one.declared.caches : [],
    );
    return caches.map(keysOnlyTag);
  }

  /** The tags for depending on every row and column of a table. It throws as the above does. */
  tagsOfWhole(name: string): string[] {
    const ofAnyRead = this.tagsOfAnyRead(name);
    const skipping = this.plan!.triggers.find((one) => one.table === name && one.onlyWhenChanged);
    if (skipping) {
      throw new Error(
        `the triggers on ${name} record an UPDATE only if it changes ` +
          `${skipping.onlyWhenChanged!.join(', ')}. Add the table to dependsOn`,
      );
    }
    return [anyTagOf(tableTag(name)), ...ofAnyRead];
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
