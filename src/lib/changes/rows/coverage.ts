import { isOfTable, wideTagOf } from '../tags.js';
import { coveredBy, lookupOf } from './row-tags.js';

/**
 * A change names its rows only by the lookups that its writer knew. A deploy may have added another:
 *
 *     old trigger:  @articles:id=7, @articles:covers id
 *     new list:     depends on @articles:author=3. Was article 7 by that author? Nobody said.
 *
 * So to that list, `covers id` is like the table's wide tag. This class keeps the few different
 * `covers` tags that each table has had.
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
