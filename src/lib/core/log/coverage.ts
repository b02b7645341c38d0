import { isOfTable, wideTagOf } from './tags.js';
import { coveredBy, lookupOf } from './row-tags.js';

/**
 * A change is tagged only for the lookups that its writer knew about. A later deploy may add
 * another lookup:
 *
 *     old trigger:  @articles:#id=…, @articles:covers #id
 *     new list:     depends on @articles:#author=…. Was that article by that author? Nobody said.
 *
 * So that list must treat `covers #id` like the table's wide tag. This class remembers the different
 * `covers` tags that each table has had. There are only a few.
 */
export class Coverage {
  private readonly byTable = new Map<string, Map<string, string[]>>();

  note(tags: readonly string[]): void {
    for (const tag of tags) {
      const lookups = isOfTable(tag) && coveredBy(tag);
      if (!lookups) continue;
      const table = wideTagOf(tag);
      this.byTable.set(table, (this.byTable.get(table) ?? new Map()).set(tag, lookups));
    }
  }

  /** The tags that a write may name in place of this one. */
  widerThan(tag: string): string[] {
    const wide = wideTagOf(tag);
    const lookup = isOfTable(tag) && lookupOf(tag);
    if (!lookup) return [wide];
    const lacking = [...(this.byTable.get(wide) ?? [])].filter(([, all]) => !all.includes(lookup));
    return [wide, ...lacking.map(([covers]) => covers)];
  }
}
