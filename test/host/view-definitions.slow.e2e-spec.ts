// A server gives a view's definition back in its own spelling, which nobody would type.
import { loadParser } from '../../src/lib/host/sql/parser.js';
import { freshDatabase } from '../support/index.js';
import { startPostgres } from '../support/postgres.js';

/** Each reads the tables `a` and `b`. */
const ON_BOTH = [
  'SELECT a.id FROM a, b LEFT JOIN (a c JOIN b d ON c.id = d.id) ON c.id = b.id',
  'SELECT id FROM a WHERE id > ALL (SELECT id FROM b) AND NOT EXISTS (SELECT 1 FROM b)',
  '(SELECT id FROM a ORDER BY id LIMIT 1) UNION SELECT id FROM b',
  'WITH RECURSIVE c (n) AS (SELECT id FROM a UNION SELECT n + 1 FROM c) SELECT n FROM c, b',
  `SELECT CAST(a.id AS char(9)) p, trim(LEADING 'x' FROM a.x) q, substring(a.x FROM 2) r,
    position('x' IN a.x) s, extract(year FROM a.at) t, mod(a.id, b.id + 1) u,
    rank() OVER (ORDER BY a.id) v FROM a JOIN b USING (id)`,
];

const ON_MYSQL = [
  `SELECT a.x, group_concat(DISTINCT b.x ORDER BY b.x SEPARATOR ';') n FROM a, b
    GROUP BY a.x WITH ROLLUP`,
  `SELECT json_value(a.x, '$.a') p, a.at + INTERVAL '1:1' HOUR_MINUTE q, CONVERT(a.x USING latin1) r,
    a.x REGEXP 'x' s FROM a FORCE INDEX (PRIMARY) STRAIGHT_JOIN b`,
  `SELECT t.v FROM a, b,
    JSON_TABLE(a.x, '$[*]' COLUMNS (v varchar(9) PATH '$' DEFAULT '1' ON EMPTY)) t`,
  "SELECT a.id FROM a, b WHERE MATCH (a.x) AGAINST ('x*' IN BOOLEAN MODE)",
];

const ON_POSTGRES = [
  `SELECT json_agg(a.*) FILTER (WHERE a.x ~ 'x' AND a.id IN (1, 2)) FROM a,
    LATERAL (SELECT unnest(ARRAY[b.id]) FROM b) c`,
];

it.each([
  {
    dialect: 'mysql' as const,
    open: () => freshDatabase(),
    queries: [...ON_BOTH, ...ON_MYSQL],
    columns: 'at datetime, FULLTEXT (x)',
    definition: `SELECT view_definition AS text FROM information_schema.views
      WHERE table_schema = DATABASE() AND table_name = 'v'`,
  },
  {
    dialect: 'postgres' as const,
    open: async () => (await startPostgres()).createDatabase(),
    queries: [...ON_BOTH, ...ON_POSTGRES],
    columns: 'at timestamp',
    definition: "SELECT pg_get_viewdef('v') AS text",
  },
])('finds the tables of a view on $dialect', async ({ dialect, open, queries, ...sql }) => {
  const [parser, database] = await Promise.all([loadParser(dialect), open()]);
  for (const table of ['a', 'b']) {
    await database.query(`CREATE TABLE ${table} (id int PRIMARY KEY, x text, ${sql.columns})`);
  }
  for (const query of queries) {
    await database.query(`CREATE VIEW v AS ${query}`);
    const [{ text }] = await database.query(sql.definition);
    await database.query('DROP VIEW v');

    const { reads, ...rest } = parser.meaningOf(text);
    expect([text, reads.map(({ name }) => name).sort(), rest]).toEqual([
      text,
      ['a', 'b'],
      { kind: 'read', writes: [], writesMore: false, readsClock: false },
    ]);
  }
});
