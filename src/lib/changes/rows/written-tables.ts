const COMMENTS = /\/\*[^]*?\*\/|--\s.*/g;
const WRITE = /^\s*(?:with\b[^]*?\)\s*)?(insert|replace|update|delete|truncate|load|call)\b/i;
/** A statement names the tables that it writes before the first of these. */
const AFTER_TARGETS = { adds: /\(|\b(?:values?|select|set)\b/i, changes: /\b(?:set|where)\b/i };
/** Enough for the head of a statement. Its values may run to megabytes. */
const HEAD_LENGTH = 4000;

export interface Write {
  /** In lower case. */
  verb: string;
  /** In lower case. The tables that it writes are among them. */
  words: string[];
}

/**
 * A quick look at what a statement writes. It misses what a view, a routine or a trigger of the
 * host's writes, so no promise about other instances may rest on it.
 */
export function writeOf(sql: string): Write | undefined {
  if (sql.startsWith('SELECT')) return undefined;
  const head = sql.slice(0, HEAD_LENGTH).replace(COMMENTS, ' ').toLowerCase();
  const [start, verb] = WRITE.exec(head) ?? [];
  if (!start || !verb) return undefined;
  const end = verb === 'update' || verb === 'delete' ? AFTER_TARGETS.changes : AFTER_TARGETS.adds;
  return {
    verb,
    words:
      head
        .slice(start.length)
        .split(end, 1)[0]!
        .match(/[\w$-]+/g) ?? [],
  };
}
