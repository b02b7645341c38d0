export interface TableName {
  /** On MySQL, the database. */
  schema?: string;
  name: string;
}

/**
 * The small tree that both parsers' trees are turned into, so that the rules in `meaning.ts` are
 * written once. It keeps only what those rules ask about.
 */
export type SqlPart =
  | { type: 'read'; table: TableName }
  | { type: 'write'; table: TableName; how: 'change' | 'remove' | 'truncate' }
  | { type: 'with'; recursive: boolean; ctes: Cte[]; body: SqlPart[] }
  /** MySQL takes a name such as `date` for a function of the app, if it `isQuoted`. */
  | { type: 'call'; schema?: string; name: string; argumentCount: number; isQuoted?: boolean }
  /** Something other than a function whose result the tables do not determine. */
  | { type: 'varies'; by: 'clock' | 'session' | 'chance'; words: string }
  /** A lock, an assignment or the like. With `writesMore`, it may write any table. */
  | { type: 'effect'; writesMore: boolean };

/** A common table expression: `WITH name AS (parts)`. */
export interface Cte {
  name: string;
  parts: SqlPart[];
}

export interface ParsedStatement {
  type: 'query' | 'transaction' | 'other';
  parts: SqlPart[];
}

/** Turns the text of one message into its statements. It throws if it is not sure of them. */
export type ToStatements = (sql: string) => ParsedStatement[];

export const EFFECT: SqlPart = { type: 'effect', writesMore: false };
export const ANY_WRITE: SqlPart = { type: 'effect', writesMore: true };

/** Parentheses inside each other. A parser's time and stack grow with them. */
export const MAX_NESTING = 64;

/** What to do with a node of a parser's tree, by the node's type. */
export type NodeHandlers = Record<string, (node: never) => SqlPart[]>;

/**
 * Makes a function that finds the parts in a piece of a parser's tree. Both parsers write a node as
 * `{ NodeType: { field: … } }`. A type needs a handler, or must be listed as `plain`: it means
 * nothing itself, and only its fields are searched. Any other type might name a table, so it throws.
 */
export function partFinder(
  plain: Set<string>,
  handlers: NodeHandlers,
): (tree: unknown) => SqlPart[] {
  const handlerOf = new Map(Object.entries(handlers));
  return (tree) => {
    const parts: SqlPart[] = [];
    // Not by recursion: a chain of 1,000 ORs is a tree that is 1,000 levels deep.
    const waiting: [key: string, value: unknown][] = [['', tree]];
    for (let next = waiting.pop(); next; next = waiting.pop()) {
      const [key, value] = next;
      if (value === undefined || value === null) continue;
      const handler = handlerOf.get(key);
      if (handler) parts.push(...handler(value as never));
      else if (/^[A-Z]/.test(key) && !plain.has(key)) refuse(`the node ${key}`);
      else if (typeof value === 'object') waiting.push(...Object.entries(value).reverse());
    }
    return parts;
  };
}

export function refuse(what: string): never {
  throw new Error(`Cannot understand ${what}.`);
}

/** From `[name]` or `[schema, name]`. */
export function qualified(names: string[]): TableName {
  const [name, schema] = names.toReversed();
  if (name === undefined || names.length > 2) refuse('a name');
  return schema === undefined ? { name } : { schema, name };
}

export function isSameTable(one: TableName, other: TableName): boolean {
  return one.name === other.name && one.schema === other.schema;
}

export function wordsOf(text: string): Set<string> {
  return new Set(text.trim().split(/\s+/));
}
