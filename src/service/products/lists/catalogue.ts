import { fold } from '../../../lib/core/log/spellings.js';
import { lowerAscii } from '../product.js';
import type { Page } from './page.js';

/** An outline of the whole table, small enough to keep in memory. */
export interface Catalogue {
  highestId: string;
  categories: string[] | 'too many';
}

/** Whether the catalogue has anything to say about this page. */
export function canBeRuledOut({ category, sort, after }: Page): boolean {
  return category !== undefined || (sort === 'id' && after !== undefined);
}

/**
 * Does for pages what the Bloom filter does for ids. It tells, with no query and no cache entry,
 * that a page is empty: its category does not exist, or it starts after the last id.
 */
export class PageFilter {
  private readonly highestId: bigint;
  private readonly spellings = new Set<string>();
  private readonly folded = new Set<string>();
  /** Of the categories whose equals only MySQL knows, such as `Straße`. */
  private readonly unfoldedLengths = new Set<number>();
  private readonly lengths = new Set<number>();
  private readonly knowsCategories: boolean;

  constructor({ highestId, categories }: Catalogue) {
    this.highestId = BigInt(highestId);
    this.knowsCategories = categories !== 'too many';
    for (const category of categories === 'too many' ? [] : categories) {
      const folded = fold(category);
      this.spellings.add(lowerAscii(category).trim());
      this.lengths.add(lengthOf(category));
      if (folded === undefined) this.unfoldedLengths.add(lengthOf(category));
      else this.folded.add(folded);
    }
  }

  rulesOut({ category, sort, after }: Page): boolean {
    if (sort === 'id' && after && BigInt(after.id) >= this.highestId) return true;
    return category !== undefined && this.knowsCategories && !this.mayHave(category);
  }

  /** Whether the category is spelt otherwise than in the table. `bags` has thousands of spellings. */
  isUnusual({ category }: Page): boolean {
    return category !== undefined && this.knowsCategories && !this.spellings.has(category);
  }

  /** The column's collation compares character by character, so equal names are equally long. */
  private mayHave(category: string): boolean {
    const folded = fold(category);
    if (folded === undefined) return this.lengths.has(lengthOf(category));
    return this.folded.has(folded) || this.unfoldedLengths.has(lengthOf(category));
  }
}

/** In characters, as MySQL counts them. It ignores spaces at the end. */
function lengthOf(category: string): number {
  return Array.from(category.replace(/ +$/, '')).length;
}
