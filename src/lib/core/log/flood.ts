// A flood is more outbox rows than a heartbeat can follow one by one, as after an import. Nearly
// all of them are about one table or cache, or a few. Only those *subjects* pay for it:
//
//     Heartbeat   reads the outbox without their rows, so every other write is followed as usual
//     Freshness   has no trust for what depends on them, since their writes are not being read
//     Mover       logs their wide tags, so that the other subjects' tags stay in `History`
import type { OutboxRow } from '../../stores/database/change-tables.js';
import { type Change, subjectOf, wideTagOf } from './tags.js';
import { tagsOfRow } from './outbox.js';
import { tableTag, type TriggerValues } from './row-tags.js';

/** Hashing and indexing more values than this would hold up the app's requests. */
const MAX_VALUES = 50_000;
/** Rows with less text than this cannot hold that many values, and need not be counted. */
const LEAST_TEXT = 4 * MAX_VALUES;

/** Whether these rows, of at most `pageRows` that were asked for, are too much to follow. */
export function isFlood(rows: OutboxRow[], pageRows: number): boolean {
  if (rows.length >= pageRows) return true;
  const text = rows.reduce((sum, row) => sum + row.changes.length + (row.tags?.length ?? 0), 0);
  return text >= LEAST_TEXT && rows.flatMap(contentOf).reduce(addValues, 0) > MAX_VALUES;
}

/**
 * The subjects that make these rows a flood: the one with the largest share of the rows or of the
 * values, and any with half of that share. `except` has those that are known already.
 */
export function subjectsOfFlood(rows: OutboxRow[], except?: ReadonlySet<string>): string[] {
  const contents = rows.flatMap(contentOf).filter(({ subject }) => !except?.has(subject));
  const valuesPerRow = contents.reduce(addValues, 0) / contents.length;
  const weights = new Map<string, number>();
  for (const { subject, values } of contents) {
    weights.set(subject, (weights.get(subject) ?? 0) + valuesPerRow + values);
  }
  const heaviest = Math.max(...weights.values());
  return [...weights].flatMap(([subject, weight]) => (weight >= heaviest / 2 ? subject : []));
}

/** The tags of the rows, with wide tags for the flooded subjects. */
export function collapse(rows: OutboxRow[], flooded: string[]): string[] {
  const widen = (tag: string): string => (flooded.includes(subjectOf(tag)) ? wideTagOf(tag) : tag);
  return rows.flatMap((row) => {
    // A trigger's values would be hashed for nothing.
    const table = row.tags?.startsWith('{') && contentOf(row)[0]!.subject;
    return table && flooded.includes(table) ? table : tagsOfRow(row).map(widen);
  });
}

/** What a row is about, and how many keys or values it holds of each subject. */
function contentOf({ changes, tags }: OutboxRow): { subject: string; values: number }[] {
  const others = JSON.parse(tags ?? '[]') as string[] | TriggerValues;
  if (!Array.isArray(others)) {
    const values = Object.values(others.values).reduce((sum, { length }) => sum + length, 0);
    return [{ subject: tableTag(others.table), values }];
  }
  const counts = new Map<string, number>();
  const add = (subject: string, values: number): unknown =>
    counts.set(subject, (counts.get(subject) ?? 0) + values);
  for (const { cache, keys } of JSON.parse(changes) as Change[]) add(cache, keys.length);
  for (const tag of others) add(subjectOf(tag), 1);
  return [...counts].map(([subject, values]) => ({ subject, values }));
}

function addValues(sum: number, { values }: { values: number }): number {
  return sum + values;
}
