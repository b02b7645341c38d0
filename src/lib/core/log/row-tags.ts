// The tags of a table. A *selector* is one way to find its rows, such as by the column `slug`.
//
//     @articles:#slug=Zk3vQ1xw8Hc  a row that had, or now has, this slug was changed
//     @articles:covers #id #slug   the change has tags for these selectors, and for no others
//     @articles:                   any row was changed
//     @articles                    the wide tag: rows were changed, and nobody can say which
//
// A column may hold an email address or a token, and tags are kept in the log and in Redis. So a
// tag holds only a hash of the value.
import { hash } from 'node:crypto';
import { isOfTable, wideTagOf } from './tags.js';
import { fold } from './spellings.js';

/** Marks a selector whose values are hashed. Older rows of the log hold plain values. */
const HASHED = '#';
/** 66 bits. Two values with the same hash only cost each other a reload. */
const HASH_LENGTH = 11;
/** A selector's name may list nearly every column of its table, and it is part of each tag. */
const MAX_SELECTOR_LENGTH = 100;

/** For each selector that a change covers, the old and new values of its rows. */
export type SelectorValues = Map<string, string[]>;

/** What a trigger writes to the outbox. Values are UTF-8 in hex, which any connection can carry. */
export interface TriggerValues {
  table: string;
  values: Record<string, (string | null)[]>;
}

/** Some servers ignore the letter case of a table's name. */
export function tableTag(table: string): string {
  return `@${table.toLowerCase()}`;
}

/** Gives nothing if `fold` cannot tell which other values are equal to this one. */
export function valueTag(table: string, selector: string, value: string): string | undefined {
  const folded = fold(value);
  if (folded === undefined) return undefined;
  const start = `${tableTag(table)}:${marked(selector)}=`;
  // The names are hashed too, so that the tags do not show which columns hold the same value.
  return start + hash('sha256', start + folded, 'base64url').slice(0, HASH_LENGTH);
}

function marked(selector: string): string {
  if (selector.length <= MAX_SELECTOR_LENGTH) return HASHED + selector;
  return `${HASHED}${selector.split('[')[0]}[${hash('sha256', selector).slice(0, HASH_LENGTH)}]`;
}

/** If one of a selector's values has no tag, that selector is left out of the `covers` tag. */
export function tagsOfChange(table: string, values: SelectorValues): string[] {
  const covered: string[] = [];
  const tags: string[] = [];
  for (const [selector, ofSelector] of values) {
    const own = ofSelector.map((value) => valueTag(table, selector, value));
    if (!own.every((tag) => tag !== undefined)) continue;
    covered.push(marked(selector));
    tags.push(...own);
  }
  return [...new Set(tags), [`${tableTag(table)}:covers`, ...covered.toSorted()].join(' ')];
}

export function tagsOfTrigger({ table, values }: TriggerValues): string[] {
  const decode = (hex: string | null): string[] =>
    hex === null ? [] : [Buffer.from(hex, 'hex').toString()];
  const entries = Object.entries(values).map(
    ([selector, all]) => [selector, all.flatMap(decode)] as const,
  );
  return tagsOfChange(table, new Map(entries));
}

/** The selectors that a `covers` tag lists. Nothing for any other tag. */
function coveredBy(tag: string): string[] | undefined {
  return /^@[^:]+:covers( |$)/.test(tag) ? tag.split(' ').slice(1) : undefined;
}

/** The selector of a value's tag. Nothing for any other tag. */
export function selectorOf(tag: string): string | undefined {
  return /^@[^:]+:([^ =]+)=/.exec(tag)?.[1];
}

/** Whether the tag was stored by an earlier version, which did not hash the values. */
export function isUnhashed(tag: string): boolean {
  const selector = selectorOf(tag) ?? coveredBy(tag)?.[0];
  return selector !== undefined && !selector.startsWith(HASHED);
}

/** No copy depends on an unhashed tag, so each one counts as a change to its whole table. */
export function withoutUnhashed(tags: string[]): string[] {
  return [...new Set(tags.map((tag) => (isUnhashed(tag) ? wideTagOf(tag) : tag)))];
}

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
  /** By a tag without its value. Every check asks this for each tag of its copy. */
  private readonly answers = new Map<string, readonly string[]>();

  note(tags: readonly string[]): void {
    for (const tag of tags) {
      const selectors = isOfTable(tag) && coveredBy(tag);
      if (!selectors) continue;
      const table = wideTagOf(tag);
      if (this.byTable.get(table)?.has(tag)) continue;
      this.byTable.set(table, (this.byTable.get(table) ?? new Map()).set(tag, selectors));
      this.answers.clear();
    }
  }

  /** The tags that a write may name in place of this one. */
  widerThan(tag: string): readonly string[] {
    const valueAt = isOfTable(tag) ? tag.indexOf('=', tag.indexOf(':')) + 1 : 0;
    if (valueAt === 0) return [wideTagOf(tag)];
    const start = tag.slice(0, valueAt);
    let wider = this.answers.get(start);
    if (!wider) this.answers.set(start, (wider = this.find(start)));
    return wider;
  }

  private find(tag: string): string[] {
    const [wide, selector] = [wideTagOf(tag), selectorOf(tag)];
    const lacking = [...(this.byTable.get(wide) ?? [])].filter(
      ([, all]) => selector !== undefined && !all.includes(selector),
    );
    return [wide, ...lacking.map(([covers]) => covers)];
  }
}
