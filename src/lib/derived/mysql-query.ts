// The tree of sqlparser-rs, as the tree of `query.ts`. Each function takes the fields that it knows,
// and searches the rest for subqueries. So no use of a table can be left out.
import { LRUCache } from 'lru-cache';
import { isAggregate } from '../host/sql/built-ins.js';
import { loadMysqlParser } from '../host/sql/mysql-tree.js';
import { qualified, refuse, wordsOf } from '../host/sql/tree.js';
import { mentionsIn, shapeOf } from './mysql-shape.js';
import {
  ALWAYS,
  columnNamed,
  type Condition,
  equalsAnyRow,
  type Join,
  NEVER,
  nodesIn,
  type Operand,
  type Other,
  type Output,
  type ParsedQuery,
  type Query,
  type Source,
  type ToQuery,
  withUnknownColumns,
} from './query.js';

// The parser's own types do not match the trees that it gives. These are the fields that we read.
interface Identifier {
  value: string;
  quote_style?: string;
}
type Name = { Identifier: Identifier }[];
interface Alias {
  name: Identifier;
  columns: unknown[];
}
interface QueryNode {
  with?: { recursive: boolean; cte_tables: { alias: Alias; query: QueryNode }[] };
  body: Body;
  limit_clause?: unknown;
}
interface Body {
  Select?: SelectNode;
  Query?: QueryNode;
  SetOperation?: { left: Body; right: Body };
}
interface SelectNode {
  projection: Item[];
  from: Joined[];
  selection?: Expression;
  group_by: { Expressions: [by: Expression[], modifiers: unknown[]] };
  having?: unknown;
}
interface Item {
  UnnamedExpr?: Expression;
  ExprWithAlias?: { expr: Expression; alias: Identifier };
  QualifiedWildcard?: [{ ObjectName: Name }];
  Wildcard?: object;
}
interface Joined {
  relation: {
    Table?: { name: Name; alias?: Alias };
    Derived?: { lateral: boolean; subquery: QueryNode; alias?: Alias };
    NestedJoin?: { table_with_joins: Joined; alias?: Alias };
    JsonTable?: { alias: Alias };
  };
  joins: (Joined & { join_operator: Record<string, { On?: Expression; Using?: Name[] }> })[];
}
interface Expression {
  Nested?: Expression;
  BinaryOp?: { left: Expression; op: string; right: Expression };
  In?: {
    expr: Expression;
    target: { List?: Expression[]; Subquery?: QueryNode };
    negated: boolean;
  };
  Exists?: { subquery: QueryNode; negated: boolean };
  IsNotNull?: Expression;
  Function?: { over?: unknown };
  Subquery?: QueryNode;
  Tuple?: Expression[];
  Identifier?: Identifier;
  CompoundIdentifier?: Identifier[];
  Value?: { value: { Number?: [string]; SingleQuotedString?: string; Boolean?: boolean } };
}

const JOINS: Record<string, Join['kind']> = {
  Join: 'inner',
  Inner: 'inner',
  CrossJoin: 'inner',
  StraightJoin: 'inner',
  Left: 'left',
  LeftOuter: 'left',
  Right: 'right',
  RightOuter: 'right',
};

/** Nodes whose end the parser cannot mistake. */
const ENCLOSED = wordsOf('Nested Function Case Tuple List');

/** MySQL names a window function's output by its text, so that name is no column of a table. */
const WINDOW_NAME = '() over ()';

export async function loadMysqlQueries(): Promise<ToQuery> {
  const parse = await loadMysqlParser();
  const recent = new LRUCache<string, Omit<ParsedQuery, 'bind'>>({
    max: 1000,
    maxSize: 1024 * 1024,
    sizeCalculation: (_, text) => text.length,
  });
  return (sql) => {
    const { text, lists, bind } = shapeOf(sql);
    const key = `${[...lists].join()} ${text}`;
    let parsed = recent.get(key);
    if (!parsed) {
      const { Query: node = refuse('this statement') } = parse(text) as Body;
      recent.set(key, (parsed = { query: queryOf(node, lists), mentions: mentionsIn(text) }));
    }
    return { bind, ...parsed };
  };
}

/** MySQL ignores the letter case of a column's name, so those are given in lower case. */
function queryOf(root: QueryNode, lists: Set<number>): Query {
  return query(root);

  function query({ with: clause, body: given, ...rest }: QueryNode): Query {
    // A subquery in the ORDER BY of `(SELECT …) ORDER BY …` may see the tables inside.
    if (!given.Select && other(rest).subqueries.length > 0) refuse('a subquery in this place');
    const body = given.Select ? select(given.Select, rest) : withUnknownColumns(...branches(given));
    if (!clause) return body;
    const ctes = clause.cte_tables.map(({ alias, query: inner }) => ({
      name: alias.name.value,
      query: renamed(query(inner), alias),
    }));
    return { type: 'with', isRecursive: clause.recursive, ctes, body };
  }

  function branches(body: Body): Query[] {
    if (body.SetOperation)
      return [body.SetOperation.left, body.SetOperation.right].flatMap(branches);
    return body.Select ? [select(body.Select, {})] : other(body).subqueries;
  }

  function select(node: SelectNode, ending: Pick<QueryNode, 'limit_clause'>): Query {
    const { projection, from, selection, group_by: grouping, ...rest } = node;
    const [by, modifiers] = grouping.Expressions;
    const computed = [projection, rest, ending];
    const merges = by.length > 0 || rest.having !== undefined || aggregates(computed);
    return {
      type: 'select',
      outputs: projection.map(output),
      from: from.map(joined),
      where: condition(selection),
      groupBy: merges ? by.map(operand) : undefined,
      looksAcrossRows:
        ending.limit_clause !== undefined ||
        'fetch' in ending ||
        modifiers.length > 0 ||
        nodesIn(computed, isQuery).some(([key]) => key === 'over'),
      subqueries: other([rest, ending]).subqueries,
    };
  }

  function output(item: Item): Output {
    if (item.Wildcard) return { star: undefined };
    if (item.QualifiedWildcard)
      return { star: textsOf(item.QualifiedWildcard[0].ObjectName).at(-1) };
    const given = operand(item.ExprWithAlias?.expr ?? item.UnnamedExpr ?? refuse('this column'));
    const { alias } = item.ExprWithAlias ?? {};
    // The shape has lost the text of `AS 'name'`.
    if (alias)
      return {
        name: alias.quote_style === "'" ? undefined : alias.value.toLowerCase(),
        operand: given,
      };
    // Drizzle writes `SELECT *, row_number() OVER (…)`. An output with no name could be any column.
    if (item.UnnamedExpr?.Function?.over) return { name: WINDOW_NAME, operand: given };
    return { name: given.type === 'column' ? given.column.name : undefined, operand: given };
  }

  function joined({ relation, joins }: Joined): Source {
    return joins.reduce<Source>((left, { relation: right, join_operator: operator }) => {
      const [name, { On: on, Using: using = [] }] = Object.entries(operator)[0]!;
      return {
        type: 'join',
        kind: JOINS[name] ?? refuse('this join'),
        left,
        right: source(right),
        on: condition(on),
        using: using.map((column) => textsOf(column).join().toLowerCase()),
      };
    }, source(relation));
  }

  function source({ Table, Derived, NestedJoin, JsonTable }: Joined['relation']): Source {
    const alias = (Table ?? Derived ?? NestedJoin ?? JsonTable)?.alias?.name.value;
    if (Table && !Table.alias?.columns.length && other(Table).subqueries.length === 0)
      return { type: 'table', table: qualified(textsOf(Table.name)), alias };
    if (Derived) {
      const inner = renamed(query(Derived.subquery), Derived.alias);
      return { type: 'derived', query: inner, alias, isLateral: Derived.lateral };
    }
    if (NestedJoin && !alias) return joined(NestedJoin.table_with_joins);
    const { subqueries } = other(JsonTable ?? refuse('this table'));
    return { type: 'derived', query: withUnknownColumns(...subqueries), alias, isLateral: true };
  }

  function condition(node: Expression | undefined): Condition {
    if (!node) return ALWAYS;
    const { Nested, BinaryOp, In, Exists, IsNotNull, Value } = node;
    if (Nested) return condition(Nested);
    if (BinaryOp?.op === 'And' || BinaryOp?.op === 'Or') {
      const type = BinaryOp.op === 'And' ? 'and' : 'or';
      return { type, parts: [condition(BinaryOp.left), condition(BinaryOp.right)] };
    }
    // The parser reads `a = 1 AND BINARY b = 2 OR c` as `a = 1 AND BINARY (b = 2 OR c)`.
    const loose = nodesIn(node, (inner) => ENCLOSED.has(inner[0]) || isQuery(inner));
    if (loose.some(([key, value]) => key === 'op' && value === 'Or')) refuse('where an OR begins');

    if (BinaryOp?.op === 'Eq') return equalsAnyRow(row(BinaryOp.left), [row(BinaryOp.right)]);
    if (In?.target.List && !In.negated)
      return equalsAnyRow(row(In.expr), In.target.List.map(listed));
    if (In?.target.Subquery && !In.negated)
      return { type: 'in', left: row(In.expr), query: query(In.target.Subquery) };
    if (Exists && !Exists.negated) return { type: 'exists', query: query(Exists.subquery) };
    // Sequelize's way to write EXISTS. A subquery that gives no row is NULL.
    if (IsNotNull?.Subquery) return { type: 'exists', query: query(IsNotNull.Subquery) };
    return Value?.value.Boolean === false ? NEVER : other(node);
  }

  function row(node: Expression): Operand[] {
    return (node.Tuple ?? [node]).map(operand);
  }

  /** MySQL takes `IN ((SELECT …))` for a subquery of many rows. Its column is the same either way. */
  function listed(node: Expression): Operand[] {
    return row(node).map((one) =>
      one.type === 'parameter' ? { ...one, isList: lists.has(one.index) } : one,
    );
  }

  function operand(node: Expression): Operand {
    const { Nested, Identifier, CompoundIdentifier = Identifier && [Identifier], Value } = node;
    if (Nested) return operand(Nested);
    if (node.Subquery) return { type: 'subquery', query: query(node.Subquery) };
    if (CompoundIdentifier) {
      const column = columnNamed(CompoundIdentifier.map(({ value }) => value));
      return { type: 'column', column: { ...column, name: column.name.toLowerCase() }, casts: [] };
    }
    const { Number: number, SingleQuotedString: text = '', Boolean: truth } = Value?.value ?? {};
    if (truth !== undefined) return { type: 'literal', value: truth, casts: [] };
    const index = number?.[0] ?? /^#(\d+)#$/.exec(text)?.[1];
    return index === undefined
      ? other(node)
      : { type: 'parameter', index: Number(index), casts: [] };
  }

  function other(tree: unknown): Other {
    const nodes = nodesIn(tree, isQuery);
    if (nodes.some(([key]) => key === 'Table')) refuse('a table in this place');
    const subqueries = nodes.filter(isQuery).map(([, node]) => query(node as QueryNode));
    return { type: 'other', subqueries };
  }
}

/** An aggregate in a subquery belongs to the outer query, if it takes only that query's columns. */
function aggregates(tree: unknown): boolean {
  const own = new Set(nodesIn(tree, isQuery).map(([, node]) => node));
  return nodesIn(tree).some(([key, node]) => {
    if (key !== 'Function') return false;
    const { name, args } = node as { name: Name; args: unknown };
    const takesColumns = nodesIn(args).some(([inner]) => inner.endsWith('Identifier'));
    return isAggregate(textsOf(name).at(-1)!.toLowerCase()) && (own.has(node) || takesColumns);
  });
}

/** A query comes under many keys, and often with no node type. */
function isQuery([, node]: [string, unknown]): boolean {
  return 'body' in Object(node) && 'locks' in Object(node);
}

function renamed(inner: Query, alias: Alias | undefined): Query {
  return alias?.columns.length ? withUnknownColumns(inner) : inner;
}

function textsOf(name: Name): string[] {
  return name.map(({ Identifier }) => Identifier.value);
}
