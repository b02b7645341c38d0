import { selectorOf } from '../core/log/row-tags.js';
import { isOfTable, isWide, wideTagOf } from '../core/log/tags.js';
import type { Derived } from '../derived/deriver.js';
import { VIEWS_TAG } from '../rows/watched-tables.js';

/** A reason may quote what a client sent, so the number of different ones has a limit. */
const MAX_REASONS = 20;

/** What this instance has seen of one cache or decorated method, since it started. */
export interface Explanation {
  name: string;
  hits: number;
  misses: number;
  /** What any of its values has depended on. */
  dependsOn: TableDependency[];
  /** Why values were not stored, and how often. */
  notStored: Record<string, number>;
}

export interface TableDependency {
  table: string;
  /** The columns by which values depend on some of its rows. */
  columns: string[];
  /** Why values have depended on all its rows, and how often. */
  whole: Record<string, number>;
}

/** Collects what became of one cache's loads. */
export class LoadHistory {
  private readonly tables = new Map<string, TableDependency>();
  private readonly notStored: Explanation['notStored'] = {};

  noteStored(tags: readonly string[], wholeBecause?: Derived['wholeBecause']): void {
    const whole = new Set<TableDependency>();
    for (const tag of tags.filter((one) => isOfTable(one) && one !== VIEWS_TAG)) {
      const table = wideTagOf(tag).slice(1);
      const noted = this.tables.get(table) ?? { table, columns: [], whole: {} };
      this.tables.set(table, noted);
      const [, column] = /^#([^[]+)/.exec(selectorOf(tag) ?? '') ?? [];
      if (column === undefined && !isWide(tag)) whole.add(noted);
      if (column !== undefined && !noted.columns.includes(column)) noted.columns.push(column);
    }
    for (const noted of whole) {
      const [, reason] =
        [...(wholeBecause ?? [])].find(([name]) => name.toLowerCase() === noted.table) ?? [];
      count(noted.whole, reason ?? 'no dependsOn names its rows, or it names too many');
    }
  }

  noteNotStored(reason: string): void {
    count(this.notStored, reason);
  }

  describe(): Pick<Explanation, 'dependsOn' | 'notStored'> {
    const dependsOn = [...this.tables.values()]
      .map(({ table, columns, whole }) => ({
        table,
        columns: columns.toSorted(),
        whole: { ...whole },
      }))
      .toSorted((a, b) => a.table.localeCompare(b.table));
    return { dependsOn, notStored: { ...this.notStored } };
  }
}

function count(counts: Record<string, number>, reason: string): void {
  if (Object.hasOwn(counts, reason)) counts[reason]!++;
  else if (Object.keys(counts).length < MAX_REASONS) counts[reason] = 1;
}
