// Finds each use of a table in a query, and the conditions that apply to it:
//
//     a condition in                 applies to
//     WHERE                          every use in that query's FROM
//     ON of an inner join            both sides
//     ON of a LEFT or RIGHT join     only the side that can be NULL
//     ON of a FULL join; HAVING      nothing
//     WHERE of a subquery            its own uses, and for a plain EXISTS the outer ones too
//
// The test for each rule: if every row that fails the condition were deleted from that use, would
// the result stay the same? `covers.ts` is the next step.
import { refuse, type TableName } from '../host/sql/tree.js';
import type { PlannedTable } from '../rows/watch-plan.js';
import {
  equal,
  type Fact,
  type Field,
  isField,
  needsRowOf,
  NO_FACT,
  type Term,
  type Use,
} from './facts.js';
import { type Blocks, fieldNamed, findAmong, known, type Named } from './names.js';
import type { Condition, Join, Operand, ParsedQuery, Query, Select, Source } from './query.js';

/** CTEs that each name the one before twice would double the work with each. */
const MAX_QUERIES = 500;
/** No column has this name. */
const WHOLE_ROW = '';

/** What the names of tables stand for. */
export interface Schema {
  /** Gives a watched table, the query of a view, or nothing for a table that never changes. */
  lookUp(name: TableName): PlannedTable | ParsedQuery | undefined;
  ignoresCaseOfColumns: boolean;
}

/** Where in a statement we are. A view begins with a scope of its own. */
interface Scope {
  mentions: ParsedQuery['mentions'];
  values: readonly unknown[];
  blocks: Blocks;
  /** The CTEs that can be named here, innermost first. Each reference reads its CTE anew. */
  ctes: { name: string; read(): Result }[];
}

/** What a query shows to the one around it. */
interface Result extends Pick<Named, 'find'> {
  /** The uses in its FROM. */
  uses: Use[];
  /** Its columns in their order, as far as they are known. */
  columns: (Field | undefined)[];
  /** What holds if it gives any row. */
  ifAnyRow: Fact;
}

/** An item of FROM, which may be a join of several. */
interface Item {
  named: Named[];
  uses: Use[];
  /** Called once, with the conditions from above it. */
  restrict(facts: Fact[]): void;
}

const OPAQUE: Result = { uses: [], columns: [], ifAnyRow: NO_FACT, find: () => 'unknown' };

/** It throws for a statement that it cannot follow. */
export function usesIn(statement: ParsedQuery, parameters: unknown, schema: Schema): Use[] {
  const uses: Use[] = [];
  let queries = 0;
  readStatement(statement, parameters);
  return uses;

  function readStatement(parsed: ParsedQuery, given: unknown): Result {
    const { query, mentions } = parsed;
    return readQuery(query, { mentions, values: parsed.bind(given), blocks: [], ctes: [] });
  }

  function readQuery(query: Query, scope: Scope): Result {
    if (++queries > MAX_QUERIES) refuse('so many subqueries');
    if (query.type === 'select') return readSelect(query, scope);
    if (query.type === 'with') return readQuery(query.body, withCtes(query, scope));
    readAll(query.branches, scope);
    return OPAQUE;
  }

  function readAll(all: Query[], scope: Scope): undefined {
    for (const query of all) readQuery(query, scope);
  }

  function withCtes({ ctes, isRecursive }: Extract<Query, { type: 'with' }>, outer: Scope): Scope {
    const adding = (scope: Scope, name: string, read: () => Result): Scope => ({
      ...scope,
      ctes: [{ name, read }, ...scope.ctes],
    });
    // With RECURSIVE, a later CTE's name means that CTE on PostgreSQL, and a table on MySQL.
    const later = isRecursive ? ctes.map(({ name }) => name) : [];
    const first = later.reduce((scope, name) => adding(scope, name, () => refuse(name)), outer);
    return ctes.reduce((scope, { name, query }) => {
      // Only a UNION can name itself, and no condition passes into one.
      const inside = isRecursive ? adding(scope, name, () => OPAQUE) : scope;
      return adding(scope, name, () => readQuery(query, inside));
    }, first);
  }

  function readSelect(select: Select, outer: Scope): Result {
    const items: Item[] = [];
    for (const source of select.from) items.push(readSource(source, namedIn(items), outer));
    const named = namedIn(items);
    const scope = seeing(named, outer);
    const where = factOf(select.where, scope);
    for (const item of items) item.restrict([where]);
    readAll(select.subqueries, scope);

    // A condition from outside passes only through a plain column, and only if it drops whole groups.
    const groups = select.groupBy?.map((operand) => groupedField(operand, select, scope));
    const outward = (field: Field): Field => {
      const isGroup = (by?: Field): boolean => by?.use === field.use && by.column === field.column;
      const passes = !select.looksAcrossRows && (groups?.some(isGroup) ?? true);
      return passes ? field : sourceOnly(field);
    };
    const outputs = select.outputs.map((output): Pick<Named, 'find'> & { field?: Field } => {
      if ('star' in output) {
        const meant = named.filter(({ alias }) => (output.star ?? alias) === alias);
        return { find: (name) => (meant.length > 0 ? findAmong(meant, name) : 'unknown') };
      }
      const field = plainField(output.operand, scope);
      const find: Named['find'] = (name) =>
        name === output.name ? (field ?? 'unknown') : output.name ? undefined : 'unknown';
      return { field, find };
    });
    const hasStar = select.outputs.some((output) => 'star' in output);
    return {
      uses: items.flatMap((item) => item.uses),
      columns: hasStar ? [] : outputs.map(({ field }) => field && outward(field)),
      ifAnyRow: select.groupBy ? NO_FACT : where,
      find(name) {
        const found = findAmong(outputs, name);
        return typeof found === 'object' ? outward(found) : found;
      },
    };
  }

  /** In GROUP BY, a bare name may also mean an output. */
  function groupedField(operand: Operand, { outputs }: Select, scope: Scope): Field | undefined {
    const field = plainField(operand, scope);
    if (operand.type !== 'column' || operand.column.table !== undefined) return field;
    const { name } = operand.column;
    const isHidden = outputs.some(
      (output) =>
        'operand' in output &&
        output.name === name &&
        (output.operand.type !== 'column' || output.operand.column.name !== name),
    );
    return isHidden ? undefined : field;
  }

  /** `before` are the items to its left, which a LATERAL subquery can see. */
  function readSource(source: Source, before: Named[], scope: Scope): Item {
    if (source.type === 'join') return readJoin(source, before, scope);
    if (source.type === 'derived') {
      const inner = source.isLateral ? seeing(before, scope) : scope;
      return itemOf(readQuery(source.query, inner), { alias: source.alias });
    }
    const { table, alias = table.name } = source;
    const result = readCte(table, scope) ?? readTable(table, alias, scope);
    return itemOf(result, { alias, schema: source.alias === undefined ? table.schema : undefined });
  }

  function readCte({ schema: given, name }: TableName, { ctes }: Scope): Result | undefined {
    const cte = ctes.find((one) => one.name.toLowerCase() === name.toLowerCase());
    if (!cte || given !== undefined) return undefined;
    return cte.name === name ? cte.read() : refuse(name);
  }

  function readTable(name: TableName, alias: string, { mentions }: Scope): Result {
    const table = schema.lookUp(name);
    if (!table) return OPAQUE;
    if ('query' in table) return readStatement(table, []);
    const columnNamed = (wanted: string): Field['column'] | undefined =>
      table.columns.find(
        (one) => (schema.ignoresCaseOfColumns ? one.name.toLowerCase() : one.name) === wanted,
      );
    // On PostgreSQL, a table that inherits from the watched one can have columns of its own.
    const isChild = name.name.toLowerCase() !== table.name.toLowerCase().split('.').at(-1);
    const findRead = (): Set<string> => {
      const [found, own] = [new Set<string>(), alias.toLowerCase()];
      for (const { table: of, name: mentioned } of mentions) {
        if (of !== undefined && of.toLowerCase() !== own) continue;
        const column = columnNamed(mentioned);
        if (column) found.add(column.name);
        // On PostgreSQL, `u.f` can call a function with the whole row.
        else if (of !== undefined || mentioned === '*') found.add(WHOLE_ROW);
      }
      return found;
    };
    let read: string[] | undefined;
    const use: Use = {
      table,
      facts: [],
      readsOnly: (columns) =>
        !isChild && (read ??= [...findRead()]).every((column) => columns.includes(column)),
    };
    uses.push(use);
    const find: Named['find'] = (wanted) => {
      const column = columnNamed(wanted);
      return column && { use, column };
    };
    return { ...OPAQUE, uses: [use], find };
  }

  function readJoin({ kind, on, using, ...sides }: Join, before: Named[], scope: Scope): Item {
    const left = readSource(sides.left, before, scope);
    const right = readSource(sides.right, [...before, ...left.named], scope);
    const named = namedIn([left, right]);
    const matching = using.map((name) =>
      equal(known(findAmong(left.named, name)), known(findAmong(right.named, name))),
    );
    const match: Fact = { type: 'and', parts: [factOf(on, seeing(named, scope)), ...matching] };
    return {
      named,
      uses: [...left.uses, ...right.uses],
      restrict(facts) {
        // An outer join keeps the rows of one side that have no match, unless a condition from above
        // drops them again. ORMs filter on a relation in that way.
        const keeps = (side: Join['kind'], other: Item): boolean =>
          (kind === side || kind === 'full') && !facts.some((fact) => needsRowOf(other.uses, fact));
        left.restrict(keeps('left', right) ? facts : [...facts, match]);
        right.restrict(keeps('right', left) ? facts : [...facts, match]);
      },
    };
  }

  function factOf(condition: Condition, scope: Scope): Fact {
    switch (condition.type) {
      case 'and':
      case 'or':
        return { type: condition.type, parts: condition.parts.map((part) => factOf(part, scope)) };
      case 'equal': {
        const left = termOf(condition.left, scope);
        const parts = itemsOf(condition.right, scope).map((right) => equal(left, right));
        return { type: 'or', parts };
      }
      case 'in': {
        const { columns, uses: inner } = readQuery(condition.query, scope);
        const pairs = condition.left.map((left, at) => [termOf(left, scope), columns[at]] as const);
        // Only the subquery's rows that equal an outer value can matter, and the other way round.
        for (const use of inner)
          use.facts.push(...pairs.map(([left, right]) => equal(asSource(left), right)));
        return { type: 'and', parts: pairs.map(([left, right]) => equal(left, asSource(right))) };
      }
      case 'exists':
        return readQuery(condition.query, scope).ifAnyRow;
      case 'other':
        return readAll(condition.subqueries, scope) ?? NO_FACT;
    }
  }

  function itemsOf(operand: Operand, scope: Scope): (Term | undefined)[] {
    if (operand.type !== 'parameter' || !operand.isList) return [termOf(operand, scope)];
    const list = scope.values[operand.index];
    return Array.isArray(list)
      ? list.map((value) => ({ value, casts: operand.casts }))
      : [undefined];
  }

  function termOf(operand: Operand, scope: Scope): Term | undefined {
    switch (operand.type) {
      case 'column': {
        const field = fieldNamed(operand.column, scope.blocks);
        // PostgreSQL writes `slug::text` for a varchar in the definition of a view.
        const isText = field?.column.spelling?.kind === 'text';
        return operand.casts.every((cast) => isText && cast === 'text') ? field : undefined;
      }
      case 'literal':
        return operand;
      case 'parameter':
        return { value: scope.values[operand.index], casts: operand.casts };
      case 'subquery':
        return asSource(readQuery(operand.query, scope).columns[0]);
      case 'other':
        return readAll(operand.subqueries, scope);
    }
  }

  function plainField(operand: Operand, scope: Scope): Field | undefined {
    const term = termOf(operand, scope);
    return operand.type === 'column' && operand.casts.length === 0 ? (term as Field) : undefined;
  }
}

function itemOf(result: Result, name: Omit<Named, 'find'>): Item {
  const { uses } = result;
  return {
    named: [{ find: (column) => result.find(column), ...name }],
    uses,
    restrict: (facts) => uses.forEach((use) => use.facts.push(...facts)),
  };
}

function namedIn(items: Item[]): Named[] {
  return items.flatMap(({ named }) => named);
}

function seeing(named: Named[], scope: Scope): Scope {
  return { ...scope, blocks: [named, ...scope.blocks] };
}

function sourceOnly({ use, column }: Field): Field {
  return { use, column, isSourceOnly: true };
}

function asSource(term: Term | undefined): Term | undefined {
  return term && isField(term) ? sourceOnly(term) : term;
}
