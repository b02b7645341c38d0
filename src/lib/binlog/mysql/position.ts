/** A place between two transactions, in one server's binlog. */
export interface Position {
  server: string;
  file: string;
  offset: number;
}

/** Files are numbered, and `binlog.1000000` follows `binlog.999999`. */
export function isBefore(a: Position, b: Position): boolean {
  if (a.file === b.file) return a.offset < b.offset;
  return a.file.length === b.file.length ? a.file < b.file : a.file.length < b.file.length;
}

/**
 * Checks whether the binlog that now ends at `head` can still contain `position`. Returns the
 * reason if it cannot.
 */
export function gapBetween(position: Position, head: Position): string | undefined {
  if (position.server !== head.server) return 'MySQL is another server than before';
  return isBefore(head, position) ? 'the binlog is shorter than it was' : undefined;
}
