// PostgreSQL's tree, as the tree of `query.ts`. Each function takes the fields that it knows, and
// searches the rest for subqueries. So no use of a table can be left out.
import type * as Pg from 'libpg-query';
import { isAggregate } from '../host/sql/built-ins.js';
import { loadPostgresParser, nameOf, textsOf } from '../host/sql/postgres-tree.js';
import { refuse, wordsOf } from '../host/sql/tree.js';
import {
  ALWAYS,
  type ColumnName,
  columnNamed,
  type Condition,
  equalsAnyRow,
  type Join,
  NEVER,
  nodesIn,
  type Operand,
  type Other,
  type Output,
  type Query,
  type Source,
  type ToQuery,
  withUnknownColumns,
} from './query.js';

const JOINS: Record<string, Join['kind']> = {
  JOIN_INNER: 'inner',
  JOIN_LEFT: 'left',
  JOIN_RIGHT: 'right',
  JOIN_FULL: 'full',
};

/** Any update of a row changes these. */
const SYSTEM_COLUMNS = wordsOf('xmin xmax cmin cmax ctid');

export async function loadPostgresQueries(): Promise<ToQuery> {
  const parse = await loadPostgresParser();
  return (sql) => {
    const [statement] = parse(sql);
    return {
      query: subquery(statement),
      mentions: mentionsIn(statement),
      bind: (parameters) => (Array.isArray(parameters) ? parameters : []),
    };
  };
}

function subquery(node: Pg.Node | undefined): Query {
  return node && 'SelectStmt' in node ? query(node.SelectStmt) : refuse('this statement');
}

function query({ withClause, ...rest }: Pg.SelectStmt): Query {
  const body = rest.op === 'SETOP_NONE' && !rest.valuesLists ? select(rest) : set(rest);
  if (!withClause) return body;
  const ctes = withClause.ctes!.map((node) => {
    const cte = (node as { CommonTableExpr: Pg.CommonTableExpr }).CommonTableExpr;
    return { name: cte.ctename!, query: renamed(subquery(cte.ctequery), cte.aliascolnames) };
  });
  return { type: 'with', isRecursive: withClause.recursive ?? false, ctes, body };
}

function set({ larg, rarg, ...rest }: Pg.SelectStmt): Query {
  const sides = larg && rarg ? [query(larg), query(rarg)] : [];
  return { type: 'set', branches: [...sides, ...other(rest).subqueries] };
}

function select(statement: Pg.SelectStmt): Query {
  const { targetList = [], fromClause = [], whereClause, groupClause, ...rest } = statement;
  const { havingClause, limitCount, limitOffset, distinctClause = [] } = rest;
  const computed = [targetList, rest];
  return {
    type: 'select',
    outputs: targetList.map(output),
    from: fromClause.map(source),
    where: condition(whereClause),
    groupBy: groupClause?.map(operand) ?? (havingClause || aggregates(computed) ? [] : undefined),
    looksAcrossRows:
      Boolean(limitCount ?? limitOffset) ||
      // A plain DISTINCT is a list with one empty item.
      distinctClause.some((on) => Object.keys(on).length > 0) ||
      nodesIn(computed, isSelect).some(([key]) => key === 'over'),
    subqueries: other(rest).subqueries,
  };
}

/** An aggregate in a subquery belongs to the outer query, if it takes only that query's columns. */
function aggregates(tree: unknown): boolean {
  const own = new Set(nodesIn(tree, isSelect).map(([, node]) => node));
  return nodesIn(tree).some(([key, node]) => {
    if (key !== 'FuncCall') return key === 'JsonArrayAgg' || key === 'JsonObjectAgg';
    const takesColumns = nodesIn(node).some(([inner]) => inner === 'ColumnRef');
    const name = textsOf((node as Pg.FuncCall).funcname).at(-1)!;
    return isAggregate(name) && (own.has(node) || takesColumns);
  });
}

function output(node: Pg.Node): Output {
  const { name, val: value } = (node as { ResTarget: Pg.ResTarget }).ResTarget;
  const given = operand(value!);
  const column = given.type === 'column' ? given.column : undefined;
  if (column?.name === '*') return { star: column.table };
  return { name: name ?? column?.name, operand: given };
}

function source(node: Pg.Node): Source {
  if ('RangeVar' in node) {
    const { alias } = node.RangeVar;
    if (alias?.colnames) refuse("new names for a table's columns");
    return { type: 'table', table: nameOf(node.RangeVar), alias: alias?.aliasname };
  }
  if ('RangeSubselect' in node) {
    const { subquery: inner, alias, lateral: isLateral = false } = node.RangeSubselect;
    const derived = renamed(subquery(inner), alias?.colnames);
    return { type: 'derived', query: derived, alias: alias?.aliasname, isLateral };
  }
  if ('JoinExpr' in node) {
    const { jointype, larg, rarg, quals, usingClause, alias, ...rest } = node.JoinExpr;
    const kind = JOINS[jointype!];
    if (!kind || alias || rest.join_using_alias) refuse('this join');
    const [left, right] = [source(larg!), source(rarg!)];
    return { type: 'join', kind, left, right, on: condition(quals), using: textsOf(usingClause) };
  }
  // A function, such as `unnest(…) AS ids`. With no alias, it would have a name that we do not know.
  const [{ alias }] = Object.values(node) as [Pg.RangeFunction];
  return {
    type: 'derived',
    query: withUnknownColumns(...other(node).subqueries),
    alias: alias?.aliasname ?? refuse('a function with no alias'),
    isLateral: true,
  };
}

function renamed(inner: Query, names: Pg.Node[] | undefined): Query {
  return names ? withUnknownColumns(inner) : inner;
}

function condition(node: Pg.Node | undefined): Condition {
  if (!node) return ALWAYS;
  if ('BoolExpr' in node && node.BoolExpr.boolop !== 'NOT_EXPR') {
    const { boolop, args } = node.BoolExpr;
    return { type: boolop === 'AND_EXPR' ? 'and' : 'or', parts: args!.map(condition) };
  }
  if ('A_Const' in node && literal(node.A_Const) === false) return NEVER;
  if ('A_Expr' in node && isEquals(node.A_Expr.name)) {
    const { kind, lexpr: left, rexpr: right } = node.A_Expr;
    if (kind === 'AEXPR_OP') return equalsAnyRow(row(left!), [row(right!)]);
    if (kind === 'AEXPR_IN' && 'List' in right!)
      return equalsAnyRow(row(left!), right.List.items!.map(row));
    if (kind === 'AEXPR_OP_ANY') return equalsAnyRow([operand(left!)], itemsOf(right!));
  }
  if ('NullTest' in node && node.NullTest.nulltesttype === 'IS_NOT_NULL') {
    // Sequelize's way to write EXISTS. A subquery that gives no row is NULL.
    const tested = operand(node.NullTest.arg!);
    if (tested.type === 'subquery') return { type: 'exists', query: tested.query };
  }
  if ('SubLink' in node) {
    const { subLinkType: type, testexpr: left, operName, subselect } = node.SubLink;
    if (type === 'EXISTS_SUBLINK') return { type: 'exists', query: subquery(subselect) };
    if (type === 'ANY_SUBLINK' && (!operName || isEquals(operName)))
      return { type: 'in', left: row(left!), query: subquery(subselect) };
  }
  return other(node);
}

function isEquals(operator: Pg.Node[] | undefined): boolean {
  return textsOf(operator).join() === '=';
}

function row(node: Pg.Node): Operand[] {
  return 'RowExpr' in node ? (node.RowExpr.args ?? []).map(operand) : [operand(node)];
}

/** What stands in `ANY(…)`, as rows of one. */
function itemsOf(node: Pg.Node): Operand[][] {
  const [array, casts] = withoutCasts(node);
  if ('ParamRef' in array)
    return [[{ type: 'parameter', index: array.ParamRef.number! - 1, casts, isList: true }]];
  if (!('A_ArrayExpr' in array)) return [[other(node)]];
  return (array.A_ArrayExpr.elements ?? [])
    .map(operand)
    .map((item) => ['casts' in item ? { ...item, casts: [...item.casts, ...casts] } : item]);
}

function operand(given: Pg.Node): Operand {
  const [node, casts] = withoutCasts(given);
  if ('ColumnRef' in node) return { type: 'column', column: columnOf(node.ColumnRef), casts };
  if ('ParamRef' in node) return { type: 'parameter', index: node.ParamRef.number! - 1, casts };
  if ('A_Const' in node) return { type: 'literal', value: literal(node.A_Const), casts };
  if ('SubLink' in node && node.SubLink.subLinkType === 'EXPR_SUBLINK' && casts.length === 0)
    return { type: 'subquery', query: subquery(node.SubLink.subselect) };
  return other(given);
}

/** It stops at a cast such as `varchar(2)`, which can change any value. */
function withoutCasts(node: Pg.Node): [Pg.Node, casts: string[]] {
  if (!('TypeCast' in node) || node.TypeCast.typeName!.typmods) return [node, []];
  const [inner, casts] = withoutCasts(node.TypeCast.arg!);
  return [inner, [...casts, textsOf(node.TypeCast.typeName!.names).at(-1)!]];
}

/** The parser leaves out a field that is 0, false or empty, and calls a large integer a float. */
function literal({ ival, fval, sval, boolval }: Pg.A_Const): unknown {
  if (ival) return ival.ival ?? 0;
  if (sval) return sval.sval ?? '';
  if (boolval) return boolval.boolval ?? false;
  return /^-?\d+$/.test(fval?.fval ?? '') ? BigInt(fval!.fval!) : undefined;
}

function columnOf({ fields = [] }: Pg.ColumnRef): ColumnName {
  return columnNamed(fields.map((field) => ('String' in field ? field.String.sval! : '*')));
}

function other(tree: unknown): Other {
  const nodes = nodesIn(tree, isSelect);
  if (nodes.some(([key]) => key === 'relname')) refuse('a table in this place');
  const subqueries = nodes.filter(isSelect).map(([, node]) => query(node as Pg.SelectStmt));
  return { type: 'other', subqueries };
}

function isSelect([key]: [string, unknown]): boolean {
  return key === 'SelectStmt';
}

function mentionsIn(tree: unknown): ColumnName[] {
  return nodesIn(tree).flatMap(([key, node]): ColumnName[] => {
    if (key === 'isNatural') return [{ name: '*' }];
    if (key === 'usingClause') return textsOf(node as Pg.Node[]).map((name) => ({ name }));
    if (key !== 'ColumnRef') return [];
    const column = columnOf(node as Pg.ColumnRef);
    if (SYSTEM_COLUMNS.has(column.name)) return [{ name: '*' }];
    // The name may be that of a table, as in `to_json(u)`, which takes its whole row.
    return [column, { table: column.name, name: '*' }];
  });
}
