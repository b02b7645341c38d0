import { isOfTable, wideTagOf } from './tags.js';
import { coveredBy, selectorOf } from './row-tags.js';

/**
 * A change is tagged only for the selectors that its writer knew about. A later deploy may add
 * another selector:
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
      const selectors = isOfTable(tag) && coveredBy(tag);
      if (!selectors) continue;
      const table = wideTagOf(tag);
      this.byTable.set(table, (this.byTable.get(table) ?? new Map()).set(tag, selectors));
    }
  }

  /** The tags that a write may name in place of this one. */
  widerThan(tag: string): string[] {
    const wide = wideTagOf(tag);
    const selector = isOfTable(tag) && selectorOf(tag);
    if (!selector) return [wide];
    const lacking = [...(this.byTable.get(wide) ?? [])].filter(
      ([, all]) => !all.includes(selector),
    );
    return [wide, ...lacking.map(([covers]) => covers)];
  }
}
