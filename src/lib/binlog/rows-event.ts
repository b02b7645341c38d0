// Reads the rows in a binlog event: the values of their key column, and their tags.
import type { DeleteRowsEvent, RowData, UpdateRowsEvent, WriteRowsEvent } from '@vlasky/zongji';
import type { Column } from '../rows/catalog/table.js';
import { valuesOf } from '../rows/selectors.js';
import { tagsOfChange } from '../core/log/row-tags.js';
import type { PlannedTable } from '../rows/watch-plan.js';

export type RowsEvent = WriteRowsEvent | UpdateRowsEvent | DeleteRowsEvent;

/**
 * The column types that zongji decodes exactly. Others lose information: for example, it rounds a
 * time to milliseconds, and it splits an ENUM's definition at every comma.
 */
const EXACT_TYPES =
  /^((tiny|small|medium|big)?int|decimal|(var)?char|(tiny|medium|long)?text)\b|^enum\(('[^',\\]*',?)+\)$/;
/** Stands for a value of any other type. An object has no tag, and always counts as changed. */
const INEXACT = {};

/** One row in the binlog, before or after its change. */
interface Image {
  side: 'before' | 'after';
  row: RowData;
}

export function tableOf(event: RowsEvent): string {
  return event.tableMap[event.tableId]!.tableName;
}

/**
 * Every value that `column` had or now has in the event's rows, or nothing if the rows were logged
 * without it. Large integers are exact.
 */
export function columnValues(event: RowsEvent, column: string): string[] | undefined {
  const found = findColumn(event, column);
  if (!found || !isLogged(event, found.index, 'before')) return undefined;
  const { name } = found;
  const images =
    event.getTypeName() === 'UpdateRows'
      ? (event as UpdateRowsEvent).rows.flatMap(({ before, after }) => [before, after])
      : (event.rows as RowData[]);
  // A minimal image after an update leaves out what did not change.
  return images.flatMap((image) => (image[name] as string | number | null)?.toString() ?? []);
}

/** The tags that the app, or a trigger, would have recorded for the event's rows. */
export function rowTagsOf(event: RowsEvent, table: PlannedTable): string[] {
  const asLogged = (column: Column): Column => loggedColumn(event, column);
  const selectors = table.selectors.map(({ name, column, when }) => ({
    name,
    column: column && asLogged(column),
    when: when?.map(asLogged),
  }));
  return imagesOf(event).flatMap((change) => tagsOfChange(table.name, valuesOf(selectors, change)));
}

function imagesOf(event: RowsEvent): { before?: Image; after?: Image }[] {
  if (event.getTypeName() === 'UpdateRows') {
    return (event as UpdateRowsEvent).rows.map(({ before, after }) => ({
      before: { side: 'before', row: before },
      after: { side: 'after', row: after },
    }));
  }
  const side = event.getTypeName() === 'WriteRows' ? 'after' : 'before';
  return (event.rows as RowData[]).map((row) => ({ [side]: { side, row } }));
}

/**
 * The same column, reading its values from the binlog. One that a minimal image lacks is `undefined`.
 */
function loggedColumn(event: RowsEvent, column: Column): Column {
  const found = findColumn(event, column.name);
  if (!found) return { ...column, valueIn: () => INEXACT };
  const { index, name } = found;
  const { columnSchemas } = event.tableMap[event.tableId]!;
  const isExact = EXACT_TYPES.test(columnSchemas[index]!.COLUMN_TYPE);
  return {
    ...column,
    // The binlog also shows values that the server set by itself, so those are known here.
    changesByItself: column.changesByItself && !isLogged(event, index, 'after'),
    valueIn(image) {
      const { side, row } = image as Image;
      if (!isLogged(event, index, side)) return undefined;
      // zongji gives `undefined` for the empty value that an ENUM takes in place of a wrong one.
      return row[name] === null || (isExact && row[name] !== undefined) ? row[name] : INEXACT;
    },
  };
}

/** The column's index in the event's rows, and its name as the binlog spells it. */
function findColumn(event: RowsEvent, column: string): { index: number; name: string } | undefined {
  const { columns = [] } = event.tableMap[event.tableId]!;
  const index = columns.findIndex(({ name }) => name.toLowerCase() === column.toLowerCase());
  return index < 0 ? undefined : { index, name: columns[index]!.name };
}

/**
 * zongji gives null both for NULL and for a column that a minimal image left out. Only an update
 * has two sides. For any other event, either side means its one image.
 */
function isLogged(event: RowsEvent, index: number, side: 'before' | 'after'): boolean {
  const { columns_present_bitmap: first, columns_present_bitmap2: second } = event as RowsEvent & {
    columns_present_bitmap: Buffer;
    columns_present_bitmap2?: Buffer;
  };
  const bitmap = side === 'after' ? (second ?? first) : first;
  return (bitmap[index >> 3]! & (1 << (index % 8))) !== 0;
}
