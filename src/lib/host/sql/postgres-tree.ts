import { createRequire } from 'node:module';
import type * as Pg from 'libpg-query';
import {
  ANY_WRITE,
  EFFECT,
  MAX_NESTING,
  type SqlPart,
  partFinder,
  qualified,
  refuse,
  type ParsedStatement,
  type TableName,
  type ToStatements,
  wordsOf,
} from './tree.js';

/** PostgreSQL's own parser. It replaces its WASM instance by itself, if a statement breaks it. */
export async function loadPostgresParser(): Promise<(sql: string) => Pg.Node[]> {
  // The package compiles its WASM as soon as it is imported, and Jest cannot run an `import()`.
  const { loadModule, parseSync } = createRequire(import.meta.url)('libpg-query') as typeof Pg;
  await loadModule();
  return (sql) => {
    checkNesting(sql);
    return (parseSync(sql).stmts ?? []).map(({ stmt }) => stmt!);
  };
}

export async function loadPostgres(): Promise<ToStatements> {
  const parse = await loadPostgresParser();
  return (sql) => parse(sql).map(statementOf);
}

/** Whether PostgreSQL would take the time from the clock, if it read this text as a date. */
export function namesTheClock(text: string): boolean {
  return /(?<![a-z])(now|today|tomorrow|yesterday)(?![a-z])/i.test(text);
}

const PLAIN = wordsOf(`
  List String Integer Float Boolean BitString A_Star A_Indices A_Indirection A_ArrayExpr ColumnRef
  ParamRef ResTarget MultiAssignRef SetToDefault BoolExpr NullTest BooleanTest CaseExpr CaseWhen
  CoalesceExpr MinMaxExpr RowExpr CollateClause NamedArgExpr SubLink SortBy WindowDef GroupingSet
  GroupingFunc JoinExpr RangeSubselect RangeFunction ColumnDef IndexElem MergeWhenClause
  MergeSupportFunc ReturningOption XmlExpr XmlSerialize RangeTableFunc RangeTableFuncCol
  JsonObjectConstructor JsonArrayConstructor JsonArrayQueryConstructor JsonObjectAgg JsonArrayAgg
  JsonKeyValue JsonValueExpr JsonIsPredicate JsonFuncExpr JsonArgument JsonParseExpr JsonScalarExpr
  JsonSerializeExpr JsonTable JsonTableColumn`);

/** Statements that hold a query or a write. */
const SEARCHED = wordsOf(`
  InsertStmt UpdateStmt DeleteStmt MergeStmt TruncateStmt CopyStmt ExplainStmt DeclareCursorStmt`);

/** Statements that change no rows. One that is in neither list, such as DDL, may change any. */
const WITHOUT_WRITES = wordsOf(`
  VariableSetStmt VariableShowStmt ConstraintsSetStmt DiscardStmt LockStmt ListenStmt UnlistenStmt
  NotifyStmt PrepareStmt DeallocateStmt FetchStmt ClosePortalStmt VacuumStmt CheckPointStmt`);

/** They limit how long a transaction takes, and change no result. */
const TIMEOUTS = wordsOf('statement_timeout lock_timeout idle_in_transaction_session_timeout');

function statementOf(node: Pg.Node): ParsedStatement {
  if ('SelectStmt' in node) return { type: 'query', parts: partsOf(node) };
  if (controlsTransaction(node)) return { type: 'transaction', parts: [] };
  const [type = ''] = Object.keys(node);
  if (SEARCHED.has(type)) return { type: 'other', parts: partsOf(node) };
  return { type: 'other', parts: WITHOUT_WRITES.has(type) ? [] : [ANY_WRITE] };
}

function controlsTransaction(node: Pg.Node): boolean {
  // COMMIT PREPARED commits what some other session wrote.
  if ('TransactionStmt' in node) return !node.TransactionStmt.kind?.includes('PREPARE');
  if (!('VariableSetStmt' in node)) return false;
  const { kind, name = '', is_local: isLocal = false } = node.VariableSetStmt;
  return kind === 'VAR_SET_MULTI' ? name === 'TRANSACTION' : isLocal && TIMEOUTS.has(name);
}

const partsOf: (tree: unknown) => SqlPart[] = partFinder(PLAIN, {
  SelectStmt: select,
  // The two sides of a UNION come with no node type. Those of a join have one.
  larg: side,
  rarg: side,
  RangeVar: (table: Pg.RangeVar) => [{ type: 'read', table: nameOf(table) }],
  // A table in a field that no handler takes, which comes with no node type either.
  relname: () => refuse('a table in this place'),
  RangeTableSample: (sample: Pg.RangeTableSample) => [
    { type: 'varies', by: 'chance', words: 'TABLESAMPLE' },
    ...partsOf(sample),
  ],
  LockingClause: () => [EFFECT],
  intoClause: () => [ANY_WRITE],

  InsertStmt: (insert: Pg.InsertStmt) => write(insert, 'change'),
  UpdateStmt: (update: Pg.UpdateStmt) => write(update, 'change'),
  DeleteStmt: (remove: Pg.DeleteStmt) => write(remove, 'remove'),
  MergeStmt: (merge: Pg.MergeStmt) =>
    write(merge, merge.mergeWhenClauses?.some(deletes) ? 'remove' : 'change'),
  TruncateStmt: ({ relations = [], behavior }: Pg.TruncateStmt) => [
    ...relations.flatMap((node) =>
      write({ relation: (node as { RangeVar: Pg.RangeVar }).RangeVar }, 'truncate'),
    ),
    behavior === 'DROP_CASCADE' ? ANY_WRITE : EFFECT,
  ],
  CopyStmt: ({ relation, is_from: isFrom, query, whereClause }: Pg.CopyStmt) => [
    ...(isFrom ? write({ relation }, 'change') : partsOf({ RangeVar: relation })),
    ...partsOf([query, whereClause]),
  ],
  CurrentOfExpr: () => [],
  ExplainStmt: ({ query }: Pg.ExplainStmt) => statementOf(query!).parts,
  DeclareCursorStmt: ({ query }: Pg.DeclareCursorStmt) => partsOf(query),

  FuncCall: (call: Pg.FuncCall) => [
    { type: 'call', ...qualified(textsOf(call.funcname)), argumentCount: call.args?.length ?? 0 },
    ...partsOf(call),
  ],
  // A function with no parentheses. `SVFOP_CURRENT_TIME_N` is `CURRENT_TIME(3)`.
  SQLValueFunction: ({ op = 'SVFOP_CURRENT_DATE' }: Pg.SQLValueFunction) => [
    { type: 'call', name: op.replace(/^SVFOP_|_N$/g, '').toLowerCase(), argumentCount: 0 },
  ],
  A_Expr: (expression: Pg.A_Expr) => [...operator(expression), ...partsOf(expression)],
  TypeCast: (cast: Pg.TypeCast) => [...catalogLookup(cast), ...partsOf(cast)],
  A_Const: ({ sval }: Pg.A_Const) =>
    namesTheClock(sval?.sval ?? '') ? [{ type: 'varies', by: 'clock', words: 'a date' }] : [],
});

function select({ withClause, ...rest }: Pg.SelectStmt): SqlPart[] {
  return under(withClause, partsOf(rest));
}

function side(node: Pg.SelectStmt | Pg.Node): SqlPart[] {
  return 'op' in node ? select(node) : partsOf(node);
}

function write(
  { relation, withClause, ...rest }: { relation?: Pg.RangeVar; withClause?: Pg.WithClause },
  how: Extract<SqlPart, { type: 'write' }>['how'],
): SqlPart[] {
  return under(withClause, [{ type: 'write', table: nameOf(relation!), how }, ...partsOf(rest)]);
}

function deletes(when: Pg.Node): boolean {
  return 'MergeWhenClause' in when && when.MergeWhenClause.commandType === 'CMD_DELETE';
}

function under(clause: Pg.WithClause | undefined, body: SqlPart[]): SqlPart[] {
  if (!clause) return body;
  const ctes = (clause.ctes ?? []).map((node) => {
    const cte = (node as { CommonTableExpr: Pg.CommonTableExpr }).CommonTableExpr;
    return { name: cte.ctename!, parts: partsOf(cte) };
  });
  return [{ type: 'with', recursive: clause.recursive ?? false, ctes, body }];
}

/** `OPERATOR(app.+)` runs a function of the app. */
function operator({ name: names }: Pg.A_Expr): SqlPart[] {
  const name = qualified(textsOf(names));
  const isBuiltIn = name.schema === undefined || name.schema === 'pg_catalog';
  return isBuiltIn ? [] : [{ type: 'call', ...name, argumentCount: 2 }];
}

/** `'users'::regclass` reads the catalog. A `regconfig` only names a language for a text search. */
function catalogLookup({ typeName }: Pg.TypeCast): SqlPart[] {
  const type = textsOf(typeName?.names).at(-1) ?? '';
  const looksUp = /^reg(class|type|proc|procedure|oper|operator|namespace|role)$/.test(type);
  return looksUp ? [{ type: 'varies', by: 'chance', words: `a cast to ${type}` }] : [];
}

/** A third name in front can only be that of the current database. */
export function nameOf({ schemaname: schema, relname: name }: Pg.RangeVar): TableName {
  return qualified(schema === undefined ? [name!] : [schema, name!]);
}

export function textsOf(nodes: Pg.Node[] = []): string[] {
  return nodes.map((node) => ('String' in node ? node.String.sval! : refuse('a name')));
}

/** It counts parentheses in strings too. That is close enough for a limit on the parser's work. */
function checkNesting(sql: string): void {
  let depth = 0;
  for (const [parenthesis] of sql.matchAll(/[()]/g)) {
    depth = parenthesis === '(' ? depth + 1 : Math.max(depth - 1, 0);
    if (depth > MAX_NESTING) refuse('so many parentheses');
  }
}
