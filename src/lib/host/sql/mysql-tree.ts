import { LRUCache } from 'lru-cache';
import { respell } from './mysql-text.js';
import { loadSqlparser } from './mysql-wasm.js';
import {
  ANY_WRITE,
  EFFECT,
  isSameTable,
  type SqlPart,
  partFinder,
  qualified,
  refuse,
  type ParsedStatement,
  type TableName,
  type ToStatements,
  wordsOf,
} from './tree.js';

// The parser's own types do not match the trees that it gives. These are the fields that we read.
interface Identifier {
  value: string;
  quote_style?: string;
}
type Name = { Identifier: Identifier }[];
interface TableNode {
  name: Name;
  alias?: { name: Identifier };
  args?: unknown;
}
interface Joined {
  relation: { Table?: TableNode; NestedJoin?: { table_with_joins: Joined } };
  joins?: Joined[];
}
interface Query {
  with?: { recursive: boolean; cte_tables: { alias: { name: Identifier }; query: Query }[] };
  locks: unknown[];
}
interface CallNode {
  name: Name;
  args: { List?: { args: unknown[] }; Subquery?: unknown };
}
interface Update {
  table: Joined;
  assignments: { target: { ColumnName: Name }; value: unknown }[];
}
interface Delete {
  tables: Name[];
  from: { WithFromKeyword: Joined[] };
  using?: Joined[];
}

/** The parser needs some hundred bytes for each character, and never gives memory back. */
const MAX_RESPELT_LENGTH = 64 * 1024;

/** Statements whose first words say all that we ask. The parser lacks many of their forms. */
const BY_FIRST_WORDS: [RegExp, ParsedStatement][] = [
  [
    /^(BEGIN( WORK)?$|(START TRANSACTION|SET TRANSACTION|COMMIT|ROLLBACK|SAVEPOINT|RELEASE)\b)/i,
    { type: 'transaction', parts: [] },
  ],
  // With no parenthesis, there is no function or subquery. SET STATEMENT has a statement after it.
  [
    /^(SET(?! STATEMENT )|SHOW|USE|LOCK|UNLOCK|PREPARE|DEALLOCATE|FLUSH|KILL)\b[^(]*$/i,
    { type: 'other', parts: [] },
  ],
  [
    /^(CALL|DO|EXECUTE|XA|CREATE|ALTER|DROP|RENAME|GRANT|REVOKE|ANALYZE TABLE|OPTIMIZE|REPAIR)\b/i,
    { type: 'other', parts: [ANY_WRITE] },
  ],
];

let sqlparser: ((sql: string) => unknown) | undefined;

/** Gives a function from the respelt text of one statement to its tree. */
export async function loadMysqlParser(): Promise<(text: string) => object> {
  const parse = (sqlparser ??= await loadSqlparser());
  return (text) => {
    if (text.length > MAX_RESPELT_LENGTH) refuse('so long a statement');
    // The parser can stop early with no error, as at the alias in `SELECT a end FROM events`.
    // A second statement shows that it has read all of the first.
    const [tree, last] = parse(`${text} ; COMMIT`) as [object, object?];
    return last ? tree : refuse('where a statement ends');
  };
}

export async function loadMysql(): Promise<ToStatements> {
  const parse = await loadMysqlParser();
  // Many ORMs write values into the text. Without its values, a statement is seldom new.
  const recent = new LRUCache<string, ParsedStatement>({
    max: 1000,
    maxSize: 1024 * 1024,
    sizeCalculation: (_, text) => text.length,
    memoMethod: (text) => {
      const known = BY_FIRST_WORDS.find(([start]) => start.test(text));
      if (known) return known[1];
      const tree = parse(text);
      return { type: 'Query' in tree ? 'query' : 'other', parts: partsOf(tree) };
    },
  });
  return (sql) => respell(sql).map((text) => recent.memo(text));
}

const PLAIN = wordsOf(`
  SetOperation Values UnnamedExpr ExprWithAlias Wildcard QualifiedWildcard Expressions
  LimitOffset OffsetCommaLimit Derived NestedJoin JsonTable Named Nested Join Inner Left LeftOuter
  Right RightOuter CrossJoin StraightJoin On
  BinaryOp UnaryOp IsNull IsNotNull IsTrue IsNotTrue IsFalse IsNotFalse IsUnknown IsNotUnknown
  In InList InSubquery Between Like RLike AnyOp AllOp Exists Subquery Case Tuple Cast Convert Collate
  Extract Ceil Floor Position Substring Trim Interval MemberOf List Unnamed Expr OrderBy Limit
  Separator WindowSpec NamedWindow Preceding Following DuplicateKeyUpdate
  AtTimeZone Prefixed Explain Set SingleAssignment MultipleAssignments`);

/** Nodes and fields that hold only names of columns, types or values. */
const LEAVES = wordsOf(`
  Value SingleQuotedString DoubleQuotedString MySql ExplainTable ForOrdinality JsonReturningClause TypedString CompoundIdentifier ObjectName ColumnName Using DateTimeField
  data_type type collation charset index_hints select_token token`);

/** Functions that need no parentheses. The parser takes some of them for columns. */
const BARE_FUNCTIONS = wordsOf(`
  current_date current_time current_timestamp localtime localtimestamp utc_date utc_time
  utc_timestamp current_user current_role`);

/** The parser takes any word for a name. If it did so with one of these, it has lost its way. */
const LEADS_TO_A_TABLE = wordsOf('from join straight_join select table union into update');

const partsOf: (tree: unknown) => SqlPart[] = partFinder(PLAIN, {
  ...Object.fromEntries([...LEAVES].map((leaf) => [leaf, () => []])),

  Query: query,
  // In these fields a query comes with no node type.
  Subquery: query,
  subquery: query,
  source: query,
  Select: (select: { into?: unknown; select_modifiers?: { sql_calc_found_rows: boolean } }) => [
    ...(select.into || select.select_modifiers?.sql_calc_found_rows ? [EFFECT] : []),
    ...partsOf(select),
  ],
  Table: table,
  alias: (alias: Identifier | { name: Identifier }) => {
    checkName('name' in alias ? alias.name : alias);
    return [];
  },

  Insert: insert,
  Update: (node: Update | { Update: Update }) => ('Update' in node ? partsOf(node) : update(node)),
  Delete: (node: Delete | { Delete: Delete }) => ('Delete' in node ? partsOf(node) : remove(node)),
  Truncate: ({ table_names: tables }: { table_names: { name: Name }[] }) =>
    tables.map(({ name }) => ({ type: 'write', table: nameOf(name), how: 'truncate' })),

  Function: call,
  Identifier: identifier,
  op: (operator: unknown) => (operator === 'Assignment' ? [EFFECT] : []),
});

function query({ with: clause, locks, ...rest }: Query): SqlPart[] {
  const body = [...partsOf(rest), ...(locks.length > 0 ? [EFFECT] : [])];
  if (!clause) return body;
  const ctes = clause.cte_tables.map((cte) => ({
    name: cte.alias.name.value,
    parts: query(cte.query),
  }));
  return [{ type: 'with', recursive: clause.recursive, ctes, body }];
}

function table({ name, args, ...rest }: TableNode): SqlPart[] {
  if (args) refuse('a function as a table');
  const { value, quote_style: quote } = name[0]!.Identifier;
  const isDual = name.length === 1 && !quote && value.toLowerCase() === 'dual';
  return isDual ? [] : [{ type: 'read', table: nameOf(name) }, ...partsOf(rest)];
}

function insert({
  table: { TableName: name },
  replace_into: replaces,
  ...rest
}: {
  table: { TableName: Name };
  replace_into: boolean;
}): SqlPart[] {
  const how = replaces ? 'remove' : 'change';
  return [{ type: 'write', table: nameOf(name), how }, ...partsOf(rest)];
}

function update(node: Update): SqlPart[] {
  const tables = tablesIn([node.table]);
  // A column with no table in front may belong to any of them.
  const targets = node.assignments.flatMap(({ target: { ColumnName: column } }) =>
    column.length > 1 ? meantBy(column.slice(0, -1), tables) : tables,
  );
  return writing(targets, 'change', node);
}

/** `DELETE FROM a`, `DELETE a FROM a JOIN b`, or `DELETE FROM a USING a JOIN b`. */
function remove({ tables: listed, from, using, ...rest }: Delete): SqlPart[] {
  const sources = using ?? from.WithFromKeyword;
  const tables = tablesIn(sources);
  const names = using ? tablesIn(from.WithFromKeyword).map(({ name }) => name) : listed;
  const targets = names.length > 0 ? names.flatMap((name) => meantBy(name, tables)) : tables;
  return writing(targets, 'remove', [sources, rest]);
}

/** The parts of a statement that writes `targets`, which are nodes of its `tree`. */
function writing(targets: TableNode[], how: 'change' | 'remove', tree: unknown): SqlPart[] {
  const parts = partsOf(tree);
  for (const target of new Set(targets)) {
    const table = nameOf(target.name);
    const index = parts.findIndex((part) => part.type === 'read' && isSameTable(part.table, table));
    if (index < 0) refuse('the target of a write');
    parts[index] = { type: 'write', table, how };
  }
  return parts;
}

function tablesIn(sources: Joined[]): TableNode[] {
  return sources.flatMap(({ relation, joins = [] }) => [
    ...(relation.Table ? [relation.Table] : []),
    ...(relation.NestedJoin ? tablesIn([relation.NestedJoin.table_with_joins]) : []),
    ...tablesIn(joins),
  ]);
}

/** Whether the case of an alias matters depends on the server, so this ignores it. */
function meantBy(name: Name, tables: TableNode[]): TableNode[] {
  const wanted = nameOf(name).name.toLowerCase();
  const found = tables.filter(
    (one) => (one.alias?.name.value ?? nameOf(one.name).name).toLowerCase() === wanted,
  );
  return found.length > 0 ? found : refuse('the target of a write');
}

function call({ name, ...rest }: CallNode): SqlPart[] {
  const argumentCount = rest.args.List?.args.length ?? Number(Boolean(rest.args.Subquery));
  const isQuoted = Boolean(name[0]!.Identifier.quote_style);
  return [{ type: 'call', ...nameOf(name), argumentCount, isQuoted }, ...partsOf(rest)];
}

function identifier(node: Identifier): SqlPart[] {
  const { value, quote_style: quote } = checkName(node);
  if (quote) return [];
  if (value.startsWith('@'))
    return [{ type: 'varies', by: 'session', words: `the variable ${value}` }];
  const name = value.toLowerCase();
  return BARE_FUNCTIONS.has(name) ? [{ type: 'call', name, argumentCount: 0 }] : [];
}

function nameOf(name: Name): TableName {
  return qualified(name.map((part) => checkName(part.Identifier).value));
}

function checkName(name: Identifier): Identifier {
  if (!name.quote_style && LEADS_TO_A_TABLE.has(name.value.toLowerCase()))
    refuse('a keyword as a name');
  return name;
}
