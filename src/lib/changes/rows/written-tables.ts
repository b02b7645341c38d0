import { withoutLeadingComments } from '../../database/boundaries.js';

const COMMENTS = /\/\*[^]*?\*\/|--\s.*/g;
const WRITE =
  /^\s*(?:with\b[^]*?\)\s*)?(insert|replace|update|delete|merge|truncate|load|copy|call|do)\b/i;
/** PostgreSQL can write inside a WITH clause, and empty tables that a TRUNCATE does not name. */
const HIDDEN_WRITE =
  /^\s*with\b[^]*\(\s*(insert\s+into|update|delete|merge)\b|^\s*truncate\b[^]*\bcascade\b/;
/** A statement names the tables that it writes before the first of these. */
const AFTER_TARGETS = { adds: /\(|\b(?:values?|select|set)\b/i, changes: /\b(?:set|where)\b/i };
/** Only this much of a statement is read, because its values may be megabytes long. */
const HEAD_LENGTH = 4000;

export interface Write {
  /** In lower case. */
  verb: string;
  /** Whether it may also write tables that it does not name. */
  writesMore: boolean;
  /** Words from the statement's start, in lower case. They include the tables that it writes. */
  words: string[];
}

/**
 * A quick estimate of what a statement writes. It misses writes made by a view, a routine or one of
 * the app's own triggers. So no guarantee about other instances may depend on it.
 */
export function writeOf(sql: string): Write | undefined {
  if (sql.startsWith('SELECT')) return undefined;
  const head = withoutLeadingComments(sql)
    .slice(0, HEAD_LENGTH)
    .replace(COMMENTS, ' ')
    .toLowerCase();
  const [start, verb] = WRITE.exec(head) ?? [];
  const isHidden = HIDDEN_WRITE.test(head);
  if (!start || !verb) return isHidden ? { verb: 'with', writesMore: true, words: [] } : undefined;
  const end = verb === 'update' || verb === 'delete' ? AFTER_TARGETS.changes : AFTER_TARGETS.adds;
  return {
    verb,
    writesMore: isHidden || verb === 'call' || (verb === 'do' && head.includes('$')),
    words:
      head
        .slice(start.length)
        .split(end, 1)[0]!
        .match(/[\w$-]+/g) ?? [],
  };
}
