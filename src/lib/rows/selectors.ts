import type { Column, Table } from './catalog/table.js';
import type { Selector } from './triggers/trigger.js';
import { anyTagOf, keysOnlyTag } from '../core/log/tags.js';
import { type SelectorValues, tableTag, valueTag } from '../core/log/row-tags.js';
import type { Dependency, WatchedTable } from './watch.js';

/** A row before and after a change. `after` may hold only the columns that were set. */
export interface RowChange {
  before?: object;
  after?: object;
}

/** One `watch` declaration, matched with the table in the database. */
export class Selectors {
  readonly all: Selector[];
  /** Columns of `by` whose values have no tags. A condition on one depends on the whole table. */
  readonly unusable: Column[];
  private readonly byProperty: [property: string, selector: Selector & { column: Column }][];
  /** The selector that matches every row. Only a declaration with `onlyWhenChanged` has one. */
  private readonly everyRow: Selector | undefined;

  constructor(
    readonly declared: WatchedTable,
    readonly table: Table,
  ) {
    const { by, onlyWhenChanged } = declared;
    const named = [...by, ...(onlyWhenChanged ?? [])].map((name) => table.column(name));
    const when = onlyWhenChanged && [...named, ...table.softDelete];
    const suffix = when ? `[${[...new Set(when.map(({ name }) => name))].toSorted().join()}]` : '';
    const columns = by.map((property) => [property, table.column(property)] as const);
    this.unusable = columns.flatMap(([, column]) => (column.spelling ? [] : column));
    this.byProperty = columns
      .filter(([, { spelling }]) => spelling)
      .map(([property, column]) => [property, { name: column.name + suffix, column, when }]);
    this.everyRow = when && { name: suffix, when };
    this.all = [
      ...this.byProperty.map(([, selector]) => selector),
      ...[this.everyRow ?? []].flat(),
    ];
  }

  /**
   * Gives the tags that a condition depends on. A row that meets the whole condition also meets
   * each part of it, so the tags of one column are enough.
   */
  tagsOf(condition: Dependency['condition']): string[] {
    const table = this.table.name;
    const keysOnly = this.declared.caches.map(keysOnlyTag);
    for (const [property, { name, column }] of this.byProperty) {
      const tags = [condition[property]].flat().map((given) => {
        const text = isGiven(given)
          ? spell(column, column.valueIn({ [property]: given }))
          : undefined;
        return text === undefined ? text : valueTag(table, name, text);
      });
      if (tags.every((tag) => tag !== undefined)) return [...tags, ...keysOnly];
    }
    const { everyRow } = this;
    return [
      everyRow ? valueTag(table, everyRow.name, '')! : anyTagOf(tableTag(table)),
      ...keysOnly,
    ];
  }
}

/**
 * What a trigger would record for the change. A selector whose values are not all known is left out.
 */
export function valuesOf(selectors: Selector[], { before, after }: RowChange): SelectorValues {
  const changes = (column: Column): boolean => {
    if (column.changesByItself) return true;
    const value = column.valueIn(after!);
    // A date or a JSON value may have been changed in place, so it always counts as changed.
    const isObject = typeof value === 'object' && value !== null;
    return value !== undefined && (isObject || value !== column.valueIn(before!));
  };
  const values: SelectorValues = new Map();
  for (const { name, column, when } of selectors) {
    if (before && after && when && !when.some(changes)) {
      values.set(name, []);
    } else if (!column) {
      values.set(name, ['']);
    } else if (!(before && after && column.changesByItself)) {
      const rows = [before, after && (!before || changes(column)) ? after : undefined];
      // No condition asks for NULL, so NULL needs no tag.
      const held = rows
        .flatMap((row) => (row ? [column.valueIn(row)] : []))
        .filter((v) => v !== null);
      const texts = held.map((value) => spell(column, value));
      if (texts.every((text) => text !== undefined)) values.set(name, texts);
    }
  }
  return values;
}

function spell(column: Column, value: unknown): string | undefined {
  return isGiven(value) ? column.spelling!.of(value) : undefined;
}

function isGiven(value: unknown): boolean {
  return value !== undefined && value !== null;
}
