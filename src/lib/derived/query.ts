// The small tree that both parsers' trees are turned into, so that the rules are written once. It
// keeps the equalities of a query, and its structure. All else is `other`, which gives no cover.
import type { TableName } from '../host/sql/tree.js';

export interface ParsedQuery {
  query: Query;
  /** Every column that it names, anywhere. The name `*` stands for all the columns of a table. */
  mentions: ColumnName[];
  /** Gives the value of each `parameter`, by its index. */
  bind(parameters: unknown): readonly unknown[];
}

/** It throws for a statement that it cannot follow. */
export type ToQuery = (sql: string) => ParsedQuery;

export type Query =
  | Select
  /** A UNION or the like. No condition passes into its branches. */
  | { type: 'set'; branches: Query[] }
  | { type: 'with'; isRecursive: boolean; ctes: Cte[]; body: Query };

export interface Select {
  type: 'select';
  outputs: Output[];
  from: Source[];
  where: Condition;
  /** Missing unless it merges rows. An aggregate with no GROUP BY gives an empty list. */
  groupBy?: Operand[];
  /** Whether one row can change what it gives for another: LIMIT, OFFSET, a window, DISTINCT ON. */
  looksAcrossRows: boolean;
  /** Those of all its other clauses. */
  subqueries: Query[];
}

export type Output = { name?: string; operand: Operand } | { star: string | undefined };

export interface Cte {
  name: string;
  query: Query;
}

export type Source =
  | { type: 'table'; table: TableName; alias?: string }
  | { type: 'derived'; query: Query; alias?: string; isLateral: boolean }
  | Join;

export interface Join {
  type: 'join';
  kind: 'inner' | 'left' | 'right' | 'full';
  left: Source;
  right: Source;
  on: Condition;
  using: string[];
}

export type Condition =
  | { type: 'and' | 'or'; parts: Condition[] }
  | { type: 'equal'; left: Operand; right: Operand }
  | { type: 'in'; left: Operand[]; query: Query }
  | { type: 'exists'; query: Query }
  | Other;

/** `casts` are the names of the types that it is cast to. */
export type Operand =
  | { type: 'column'; column: ColumnName; casts: string[] }
  | { type: 'literal'; value: unknown; casts: string[] }
  /** With `isList`, its value is an array, and the other side may equal any item. */
  | { type: 'parameter'; index: number; casts: string[]; isList?: boolean }
  | { type: 'subquery'; query: Query }
  | Other;

export interface Other {
  type: 'other';
  subqueries: Query[];
}

export interface ColumnName {
  schema?: string;
  table?: string;
  name: string;
}

export const ALWAYS: Condition = { type: 'and', parts: [] };
export const NEVER: Condition = { type: 'or', parts: [] };

/** `(a, b) IN ((1, 2), (3, 4))`. A single column is a row of one. */
export function equalsAnyRow(left: Operand[], rows: Operand[][]): Condition {
  const equalsRow = (row: Operand[]): Condition => {
    if (row.length !== left.length) throw new Error('Cannot compare these rows.');
    return {
      type: 'and',
      parts: row.map((right, index) => ({ type: 'equal', left: left[index]!, right })),
    };
  };
  return { type: 'or', parts: rows.map(equalsRow) };
}

/** For a query whose columns have other names outside it, or a function that stands for a table. */
export function withUnknownColumns(...branches: Query[]): Query {
  return { type: 'set', branches };
}

/** From `[name]`, `[table, name]` or `[schema, table, name]`. */
export function columnNamed(parts: string[]): ColumnName {
  const [name, table, schema] = parts.toReversed();
  return { schema, table, name: name! };
}

type Node = [key: string, value: unknown];

/** Every field of a parser's tree, at any depth. It does not look inside one for which `stops` holds. */
export function nodesIn(tree: unknown, stops: (node: Node) => boolean = () => false): Node[] {
  const nodes: Node[] = [['', tree]];
  // An array's iterator also visits what is added on the way.
  for (const node of nodes) {
    const [, value] = node;
    if (typeof value !== 'object' || value === null || stops(node)) continue;
    for (const inner of Object.entries(value)) nodes.push(inner);
  }
  return nodes;
}
