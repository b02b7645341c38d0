// The tags of a table. A *lookup* is one way to find its rows, such as by the column `slug`.
//
//     @articles:slug=HELLO      a row that had, or now has, this slug was changed
//     @articles:covers id slug  the change has tags for these lookups, and for no others
//     @articles:                any row was changed
//     @articles                 the wide tag: rows were changed, and nobody can say which
import { fold } from './fold.js';

/** For each lookup that a change covers, the old and new values of its rows. */
export type LookupValues = Map<string, string[]>;

/** What a trigger writes to the outbox. Values are UTF-8 in hex, which any connection can carry. */
export interface TriggerRow {
  table: string;
  values: Record<string, (string | null)[]>;
}

/** Some servers ignore the letter case of a table's name. */
export function tableTag(table: string): string {
  return `@${table.toLowerCase()}`;
}

/** Gives nothing if `fold` cannot tell which other values are equal to this one. */
export function valueTag(table: string, lookup: string, value: string): string | undefined {
  const folded = fold(value);
  return folded === undefined ? undefined : `${tableTag(table)}:${lookup}=${folded}`;
}

/** If one of a lookup's values has no tag, that lookup is left out of the `covers` tag. */
export function tagsOfChange(table: string, values: LookupValues): string[] {
  const covered: string[] = [];
  const tags: string[] = [];
  for (const [lookup, ofLookup] of values) {
    const own = ofLookup.map((value) => valueTag(table, lookup, value));
    if (!own.every((tag) => tag !== undefined)) continue;
    covered.push(lookup);
    tags.push(...own);
  }
  return [...new Set(tags), [`${tableTag(table)}:covers`, ...covered.toSorted()].join(' ')];
}

export function tagsOfTriggerRow({ table, values }: TriggerRow): string[] {
  const decode = (hex: string | null): string[] =>
    hex === null ? [] : [Buffer.from(hex, 'hex').toString()];
  const entries = Object.entries(values).map(
    ([lookup, all]) => [lookup, all.flatMap(decode)] as const,
  );
  return tagsOfChange(table, new Map(entries));
}

/** The lookups that a `covers` tag lists. Nothing for any other tag. */
export function coveredBy(tag: string): string[] | undefined {
  return /^@[^:]+:covers( |$)/.test(tag) ? tag.split(' ').slice(1) : undefined;
}

/** The lookup of a value's tag. Nothing for any other tag. */
export function lookupOf(tag: string): string | undefined {
  return /^@[^:]+:([^ =]+)=/.exec(tag)?.[1];
}
