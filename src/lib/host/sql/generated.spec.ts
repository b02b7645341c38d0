// Queries are built at random from parts whose tables are known, and the parsers must find those.
import fc from 'fast-check';
import type { DialectName } from '../../stores/database/queryable.js';
import { isPlainSelect } from './glance.js';
import { loadParser } from './parser.js';

interface Piece {
  sql: string;
  tables: string[];
  /** It calls a function of the app. */
  pays: boolean;
}

const RUNS = { seed: 1, numRuns: 500 };
const name = fc.constantFrom('a', 'b', 'c', 'd', 'e', 'f', 'g');
const gap = fc.constantFrom(' ', ' ', ' ', ' ', '\n', " /* FROM z ' */ ", ' -- FROM z, (\n');

const leaf = (sql: string, tables: string[] = []): Piece => ({ sql, tables, pays: false });

/** Puts a piece at each `%`, and white space or a comment at each space. */
function form(template: string, ...pieces: fc.Arbitrary<Piece>[]): fc.Arbitrary<Piece> {
  return fc.tuple(gap, ...pieces).map(([space, ...parts]) => {
    let next = 0;
    return {
      sql: template.replaceAll(' ', space).replaceAll('%', () => parts[next++]!.sql),
      tables: parts.flatMap(({ tables }) => tables),
      pays: /pay|app/.test(template) || parts.some(({ pays }) => pays),
    };
  });
}

function queries(depth: number): fc.Arbitrary<Piece> {
  const table = name.map((one) => leaf(one, [one]));
  const value = fc.constantFrom('x', '1', "'; FROM z'", "'it''s'").map((sql) => leaf(sql));
  if (depth === 0) return form('SELECT % FROM %', value, table);

  const inner = queries(depth - 1);
  const expression = fc.oneof(
    { weight: 12, arbitrary: value },
    form('(%)', inner),
    form('x IN (%)', inner),
    form('NOT EXISTS (%)', inner),
    form('coalesce(1, 2, (%), 3)', inner),
    form('CASE WHEN x THEN (%) END', inner),
    form('sum(x) OVER (ORDER BY (%))', inner),
    fc.oneof(form('pay (%)', value), form('app . count(%)', value)),
  );
  const source = fc.oneof(
    table,
    form('% t', table),
    form('(%) t', inner),
    form('%, %', table, table),
    form('(% JOIN % ON %) LEFT JOIN % USING (x)', table, table, expression, table),
  );
  const select = fc.oneof(
    form('SELECT % FROM %', expression, source),
    form('SELECT x FROM % WHERE % ORDER BY %', source, expression, expression),
    form('SELECT x FROM % GROUP BY x HAVING %', source, expression),
  );
  // The CTE hides a table of its name in the body, but not in its own definition.
  const withCte = fc.tuple(name, inner, select).map(([cte, definition, body]) => ({
    sql: `WITH ${cte} AS (${definition.sql}) ${body.sql}`,
    tables: [...definition.tables, ...body.tables.filter((one) => one !== cte)],
    pays: definition.pays || body.pays,
  }));
  return fc.oneof(select, select, withCte, form('SELECT x FROM % UNION (%)', table, inner));
}

describe.each<DialectName>(['mysql', 'postgres'])('on %s', (dialect) => {
  it('finds just the tables and the functions that a query has', async () => {
    const parser = await loadParser(dialect);
    const isUnderstood = ({ sql, tables, pays }: Piece): void => {
      const { kind, reads, writesMore } = parser.meaningOf(sql);
      expect([kind, writesMore]).toEqual(['read', pays]);
      expect(new Set(reads.map((table) => table.name))).toEqual(new Set(tables));
    };
    fc.assert(fc.property(queries(3), isUnderstood), RUNS);
  });

  it('sees no write in what looks plain at a glance', async () => {
    const parser = await loadParser(dialect);
    const ending = fc.constantFrom('', '', ';', '; DELETE FROM a', ' FOR UPDATE', ' INTO @n');
    let plain = 0;
    const agrees = (query: Piece, end: string): void => {
      if (!isPlainSelect(query.sql + end)) return;
      plain++;
      const meaning = parser.meaningOf(query.sql + end);
      expect(meaning).toMatchObject({ kind: 'read', writes: [], writesMore: false });
    };
    fc.assert(fc.property(queries(1), ending, agrees), { ...RUNS, numRuns: 3000 });
    expect(plain).toBeGreaterThan(200);
  });
});
