import type { DeleteRowsEvent, RowData, UpdateRowsEvent, WriteRowsEvent } from '@vlasky/zongji';

export type RowsEvent = WriteRowsEvent | UpdateRowsEvent | DeleteRowsEvent;

export function tableOf(event: RowsEvent): string {
  return event.tableMap[event.tableId]!.tableName;
}

/** The column's place in the event's rows, and its name as the log spells it. */
export function findColumn(
  event: RowsEvent,
  column: string,
): { index: number; name: string } | undefined {
  const { columns = [] } = event.tableMap[event.tableId]!;
  const index = columns.findIndex(({ name }) => name.toLowerCase() === column.toLowerCase());
  return index < 0 ? undefined : { index, name: columns[index]!.name };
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

/**
 * zongji gives null both for NULL and for a column that a minimal image left out. Only an update
 * has two sides. For any other event, either side means its one image.
 */
export function isLogged(event: RowsEvent, index: number, side: 'before' | 'after'): boolean {
  const { columns_present_bitmap: first, columns_present_bitmap2: second } = event as RowsEvent & {
    columns_present_bitmap: Buffer;
    columns_present_bitmap2?: Buffer;
  };
  const bitmap = side === 'after' ? (second ?? first) : first;
  return (bitmap[index >> 3]! & (1 << (index % 8))) !== 0;
}
