import type { DialectName } from '../../stores/database/queryable.js';
import { isPlainSelect } from './glance.js';
import type { Meaning } from './meaning.js';
import { loadParser } from './parser.js';
import type { TableName } from './tree.js';

type Cases = [sql: string, summary: string][];

const spell = ({ schema, name }: TableName): string => (schema ? `${schema}.${name}` : name);

/** Such as `other b remove:a more`: the kind, the reads, the writes, and then the rest. */
function summaryOf(meaning: Meaning): string {
  const { kind, reads, writes, writesMore, unpredictable, ofSession, readsClock } = meaning;
  const written = writes.map(({ table, removes, truncates }) => {
    const how = truncates && removes ? 'truncate' : removes ? 'remove' : 'write';
    return `${how}:${spell(table)}`;
  });
  return [
    kind,
    ...reads.map(spell).sort(),
    ...written.sort(),
    writesMore && 'more',
    unpredictable && `unpredictable[${unpredictable}]`,
    ofSession && `session[${ofSession}]`,
    readsClock && 'clock',
  ]
    .filter(Boolean)
    .join(' ');
}

const UNPARSED = 'unparsed more';

const ON_BOTH: Cases = [
  ['SELECT 1', 'read'],
  ['select * from a x left join s.b on b.id = x.id, a;', 'read a s.b'],
  ['/* who */ SELECT /*+ HINT(a) */ count(*) FROM a -- FROM b', 'read a'],
  ["SELECT 'FROM b; DELETE FROM c', 'it''s' FROM a", 'read a'],
  ['SELECT (SELECT 1 FROM a) FROM (SELECT 1 FROM b) x ORDER BY (SELECT 1 FROM c)', 'read a b c'],
  ['SELECT 1 FROM a WHERE x IN (SELECT 1 FROM b) OR EXISTS (SELECT 1 FROM c)', 'read a b c'],
  ['(SELECT 1 FROM a LIMIT 1) UNION SELECT 1 FROM b EXCEPT SELECT 1 FROM c', 'read a b c'],
  ['SELECT 1 FROM a, LATERAL (SELECT 1 FROM b) x', 'read a b'],
  ['SELECT sum(x) OVER w, rank() OVER (ORDER BY y) FROM a WINDOW w AS (PARTITION BY y)', 'read a'],
  ['SELECT CAST(x AS char(3)), lower(trim(y)), extract(year FROM z) FROM a', 'read a'],
  ['TABLE a', 'read a'],

  // The scope of a CTE.
  ['WITH c AS (SELECT 1 FROM a) SELECT * FROM c', 'read a'],
  ['WITH a AS (SELECT 1 FROM a) SELECT * FROM a', 'read a'],
  ['WITH c AS (SELECT 1) SELECT * FROM s.c', 'read s.c'],
  ['WITH c AS (SELECT 1 FROM d), d AS (SELECT 1 FROM c) SELECT * FROM d', 'read d'],
  ['WITH RECURSIVE c AS (SELECT 1 FROM a UNION SELECT 1 FROM c) SELECT * FROM c', 'read a'],
  ['SELECT * FROM (WITH c AS (SELECT 1) SELECT * FROM c) x, c', 'read c'],
  ['(WITH c AS (SELECT 1) SELECT * FROM c) UNION SELECT * FROM c', 'read c'],

  // What the tables do not determine.
  ["SELECT pay('secret') FROM a", 'read a more unpredictable[the function pay()]'],
  ['SELECT app.lower(x)', 'read more unpredictable[the function app.lower()]'],
  ['SELECT 1 FROM a ORDER BY max(pay())', 'read a more unpredictable[the function pay()]'],
  ['SELECT now()', 'read clock'],
  ['SELECT 1 FROM a WHERE x > CURRENT_DATE', 'read a clock'],
  ['SELECT localtimestamp(3)', 'read clock'],
  ['SELECT current_user', 'read session[current_user()]'],
  ['SELECT a.current_user FROM a', 'read a'],

  // More than a read.
  ['SELECT * FROM a FOR UPDATE SKIP LOCKED', 'other a'],
  ['SELECT * FROM (SELECT 1 FROM a x FOR SHARE OF x) y', 'other a'],
  ['SELECT 1 FROM a; SELECT 1 FROM b', 'other a b'],
  ['SELECT 1; DELETE FROM a', 'other remove:a'],
  ['INSERT INTO s.a (x) VALUES (1), (DEFAULT) RETURNING id', 'other write:s.a'],
  ['insert into a select * from b', 'other b write:a'],
  ['UPDATE a SET x = (SELECT 1 FROM b)', 'other b write:a'],
  ['UPDATE a SET x = pay()', 'other write:a more unpredictable[the function pay()]'],
  ['WITH c AS (SELECT 1 FROM b) DELETE FROM a WHERE x IN (SELECT * FROM c)', 'other b remove:a'],
  ['TRUNCATE TABLE a', 'other truncate:a'],
  ['EXPLAIN ANALYZE DELETE FROM a', 'other remove:a'],
  ['CALL pay(1)', 'other more'],
  ['EXECUTE prepared', 'other more'],
  ['ALTER TABLE a ADD x int', 'other more'],
  ['SET x = 1', 'other'],
  ['SHOW tables', 'other'],
  ['-- nothing', 'other'],

  ['BEGIN', 'transaction'],
  ['START TRANSACTION;', 'transaction'],
  ['set transaction isolation level read committed; start transaction read only', 'transaction'],
  ['SAVEPOINT s; ROLLBACK TO SAVEPOINT s; RELEASE SAVEPOINT s; rollback; COMMIT', 'transaction'],
  ['BEGIN; UPDATE a SET x = 1; COMMIT', 'other write:a'],

  ['SELECT FROM WHERE', UNPARSED],
  ["SELECT 'open", UNPARSED],
  ['SELECT 1 /* open', UNPARSED],
  ['SELECT 1\0 FROM a', UNPARSED],
];

const ON_MYSQL: Cases = [
  [
    'SELECT * FROM `Shop`.`odd `` , 0 , 0 ) name`, Über, 2fa',
    'read 2fa Shop.odd ` , 0 , 0 ) name Über',
  ],
  ['SELECT 1, (SELECT 1 FROM A), (SELECT 1 FROM a)', 'read A a'],
  ['SELECT 1 FROM DUAL', 'read'],
  ['SELECT 1 FROM `dual`', 'read dual'],
  ['SELECT a.from, top, trim FROM a view', 'read a'],
  ['SELECT * FROM a WHERE x IN (?) AND y IN ? AND z = :z LIMIT ?, ?', 'read a'],
  ['SELECT * FROM a USE INDEX (i) STRAIGHT_JOIN b FORCE INDEX FOR JOIN (PRIMARY)', 'read a b'],
  ["SELECT 1 FROM a WHERE MATCH (x, y) AGAINST (CONCAT(?, '*') IN BOOLEAN MODE)", 'read a'],
  ["SELECT j->>'$.a', JSON_CONTAINS(j, ?), 1 MEMBER OF (j) FROM a", 'read a'],
  ["SELECT * FROM a, JSON_TABLE(j, '$[*]' COLUMNS (n FOR ORDINALITY, x int PATH '$')) t", 'read a'],
  ["SELECT GROUP_CONCAT(x ORDER BY y SEPARATOR ',') FROM a GROUP BY z WITH ROLLUP", 'read a'],
  ["SELECT x + INTERVAL '1:1' HOUR_MINUTE, x MOD 2, x DIV 2, MOD(x, 2) FROM a", 'read a'],
  ['SELECT 1 FROM a WHERE !x || y XOR z && EXISTS (SELECT 1 FROM b)', 'read a b'],
  ['/*M! SET STATEMENT max_statement_time=0.5 FOR */ SELECT 1 FROM a', 'read a'],
  ['WITH RECURSIVE c AS (SELECT 1 FROM d), d AS (SELECT 1) SELECT * FROM c', 'read d'],

  // Where the parser, left alone, would miss a table.
  ['SELECT 1--(SELECT 1 FROM b)\nFROM a', 'read a b'],
  ['SELECT 1 /* /* */ FROM a # */', 'read a'],
  ["SELECT 'x\\'', (SELECT 1 FROM b), '\\\\' FROM a", 'read a b'],
  ['SELECT 1.0from a', 'read a'],
  ['SELECT x end FROM a', UNPARSED],
  ['SELECT 1 FROM a /*!50000 , b */', UNPARSED],
  ['SELECT 1 FROM /*M!999999 a */ b', UNPARSED],
  ['SELECT * FROM ??', UNPARSED],
  ['SELECT * FROM ?', UNPARSED],
  ['SELECT * FROM unnest(x)', UNPARSED],
  ['SELECT x::int FROM a', UNPARSED],

  ['SELECT RAND()', 'read unpredictable[RAND()]'],
  ['SELECT `date`(x)', 'read more unpredictable[the function date()]'],
  ['SELECT utc_timestamp', 'read clock'],
  ['SELECT UNIX_TIMESTAMP()', 'read clock'],
  ["SELECT UNIX_TIMESTAMP(x), 'now', `utc_date` FROM a", 'read a'],
  ['SELECT 1 FROM a WHERE x = @tenant', 'read a session[the variable @tenant]'],
  ['SELECT @@time_zone', 'read session[the variable @@time_zone]'],
  ['SELECT DATABASE()', 'read session[DATABASE()]'],
  ['SELECT LAST_INSERT_ID()', 'read session[LAST_INSERT_ID()]'],
  ['SELECT LAST_INSERT_ID(7)', 'other unpredictable[LAST_INSERT_ID()]'],
  ["SELECT GET_LOCK('a', 1)", 'other unpredictable[GET_LOCK()]'],
  ['SELECT nextval(s)', 'other more unpredictable[nextval()]'],
  ['SELECT @n := 1', 'other session[the variable @n]'],
  ['SELECT 1 INTO @n', 'other session[the variable @n]'],
  ['SELECT x FROM a LIMIT 1 INTO @n', 'other a'],
  ["SELECT x FROM a INTO OUTFILE 'x' FIELDS TERMINATED BY ','", 'other a'],
  ['SELECT SQL_CALC_FOUND_ROWS x FROM a', 'other a'],
  ['select * from a lock in share mode', 'other a'],

  ['INSERT INTO a (x) VALUES ? ON DUPLICATE KEY UPDATE x = VALUES(x)', 'other write:a'],
  ['INSERT INTO a (x) VALUES (?) AS new ON DUPLICATE KEY UPDATE ?', 'other write:a'],
  ['INSERT IGNORE INTO a SET ?', 'other write:a'],
  ['INSERT INTO a () VALUES ()', 'other write:a'],
  ['REPLACE INTO a VALUES (1)', 'other remove:a'],
  ['UPDATE LOW_PRIORITY a SET ? ORDER BY x LIMIT ?', 'other write:a'],
  ['UPDATE a x JOIN b y ON x.id = y.id SET y.n = 1', 'other a write:b'],
  [
    'UPDATE a FORCE INDEX (PRIMARY) SET x = CASE id WHEN ? THEN ? WHEN 2 THEN 3 END',
    'other write:a',
  ],
  ['UPDATE a, b SET n = 1', 'other write:a write:b'],
  ['UPDATE a b, b a SET a.n = 1', 'other a write:b'],
  ['WITH c AS (SELECT 1 FROM b) UPDATE a JOIN c SET n = 1', 'other b write:a'],
  ['DELETE x.*, b FROM a x JOIN b JOIN c', 'other c remove:a remove:b'],
  ['DELETE FROM x USING a x JOIN b', 'other b remove:a'],
  ["LOAD DATA LOCAL INFILE 'x' INTO TABLE a FIELDS TERMINATED BY ',' (x, y)", 'other write:a'],
  ['LOAD DATA INFILE ? REPLACE INTO TABLE a SET x = (SELECT 1 FROM b)', 'other b remove:a'],
  ['SET STATEMENT max_statement_time=1 FOR DELETE FROM a', 'other remove:a'],
  ["SET STATEMENT sql_mode='' FOR DELETE FROM a", UNPARSED],
  ['SET @n = pay()', 'other more unpredictable[the function pay()] session[the variable @n]'],
  ['SET NAMES utf8mb4', 'other'],
  ['SET SESSION TRANSACTION ISOLATION LEVEL READ UNCOMMITTED', 'other'],
  ['/*M! SET innodb_snapshot_isolation = OFF */', 'other'],
  [
    "SET autocommit = 1, /*M! @@SESSION.tx_isolation */ /*!50700 @@SESSION.transaction_isolation */ = REPLACE('a', 'b', 'c')",
    'other session[the variable @@setting]',
  ],
  ['START TRANSACTION WITH CONSISTENT SNAPSHOT', 'transaction'],
  ['BEGIN NOT ATOMIC DELETE FROM a; END', UNPARSED],
  ['DO pay()', 'other more'],
];

const ON_POSTGRES: Cases = [
  ['SELECT * FROM Users, "Users", "App".ONLY_x, db.s.a', 'read App.only_x Users s.a users'],
  ['SELECT 1 /* /* */ FROM b */ FROM a WHERE x = ANY($1) AND y = $$ FROM c $$', 'read a'],
  ['SELECT * FROM unnest($1::int[]) WITH ORDINALITY u, generate_series(1, 3), a', 'read a'],
  ["SELECT jsonb_agg(j->'a' ORDER BY x) FILTER (WHERE j ? 'b'), ARRAY(TABLE b) FROM a", 'read a b'],
  ["SELECT JSON_ARRAY(SELECT 1 FROM b), JSON_VALUE(j, '$.a') FROM a", 'read a b'],
  ["SELECT 1 FROM a WHERE to_tsvector('english'::regconfig, x) @@ plainto_tsquery($1)", 'read a'],
  ["SELECT x AT TIME ZONE 'UTC', x SIMILAR TO 'a', pg_catalog.lower(x) FROM a", 'read a'],
  ['WITH RECURSIVE c AS (SELECT 1 FROM d), d AS (SELECT 1) SELECT * FROM c', 'read'],

  ['SELECT random()', 'read unpredictable[random()]'],
  ['SELECT * FROM a TABLESAMPLE SYSTEM (1)', 'read a unpredictable[TABLESAMPLE]'],
  ["SELECT 'a'::regclass", 'read unpredictable[a cast to regclass]'],
  ['SELECT * FROM report(1)', 'read more unpredictable[the function report()]'],
  ['SELECT "LOWER"(x)', 'read more unpredictable[the function LOWER()]'],
  ['SELECT 1 OPERATOR(app.+) 1', 'read more unpredictable[the function app.+()]'],
  ['SELECT ts_stat($1)', 'read more unpredictable[the function ts_stat()]'],
  ["SELECT current_setting('app.tenant')", 'read session[current_setting()]'],
  ["SELECT 1 FROM a WHERE x > ' Today 10:00'", 'read a clock'],
  ["SELECT 'now'::timestamptz", 'read clock'],
  ["SELECT 'nowhere', age(x, y) FROM a", 'read a'],
  ['SELECT age(x) FROM a', 'read a clock'],
  ["SELECT nextval('s')", 'other unpredictable[nextval()]'],
  ["SELECT set_config('a', 'b', true)", 'other unpredictable[set_config()]'],
  ['SELECT * INTO b FROM a', 'other a more'],

  ['WITH c AS (DELETE FROM a RETURNING *) INSERT INTO b SELECT * FROM c', 'other remove:a write:b'],
  ['WITH c AS (UPDATE a SET x = 1 RETURNING *) SELECT * FROM c', 'other write:a'],
  ['WITH a AS (SELECT 1) DELETE FROM a', 'other remove:a'],
  ['INSERT INTO a VALUES ($1) ON CONFLICT (id) DO UPDATE SET x = excluded.x', 'other write:a'],
  ['UPDATE a SET (x, y) = (1, 2) FROM b WHERE a.id = b.id', 'other b write:a'],
  ['DELETE FROM a USING b', 'other b remove:a'],
  ['MERGE INTO a USING b ON true WHEN NOT MATCHED THEN INSERT VALUES (1)', 'other b write:a'],
  ['MERGE INTO a USING b ON true WHEN MATCHED THEN DELETE', 'other b remove:a'],
  ['TRUNCATE a, b CASCADE', 'other truncate:a truncate:b more'],
  ['COPY a (x) FROM STDIN WITH (FORMAT csv)', 'other write:a'],
  ['COPY a TO STDOUT', 'other a'],
  ['COPY (DELETE FROM a RETURNING *) TO STDOUT', 'other remove:a'],
  ['DO $$ BEGIN DELETE FROM a; END $$', 'other more'],
  ['REFRESH MATERIALIZED VIEW a', 'other more'],
  ["COMMIT PREPARED 'x'", 'other more'],
  ['BEGIN; SET LOCAL statement_timeout = 5; SET LOCAL lock_timeout = 5', 'transaction'],
  ['SET statement_timeout = 5', 'other'],
  ['SET LOCAL search_path = tenant', 'other'],
  ['SET SESSION CHARACTERISTICS AS TRANSACTION READ ONLY', 'other'],
];

describe.each<[DialectName, Cases]>([
  ['mysql', ON_MYSQL],
  ['postgres', ON_POSTGRES],
])('on %s', (dialect, cases) => {
  const summary = async (sql: string): Promise<string> =>
    summaryOf((await loadParser(dialect)).meaningOf(sql));

  it.each([...ON_BOTH, ...cases])('%j is: %s', async (sql, expected) => {
    expect(await summary(sql)).toBe(expected);
  });

  it('takes nothing but a read for plain at a glance', () => {
    const plain = [...ON_BOTH, ...cases].filter(([sql]) => isPlainSelect(sql));
    expect(plain.filter(([, meaning]) => !/^(read(?!.* more)|unparsed)/.test(meaning))).toEqual([]);
  });

  it('loads one parser, which remembers a text', async () => {
    const [first, second] = await Promise.all([loadParser(dialect), loadParser(dialect)]);
    expect(first.meaningOf('SELECT 2')).toBe(second.meaningOf('SELECT 2'));
  });

  it.each([
    ['10,000 ids', `SELECT 1 FROM a WHERE id IN (${'123456, '.repeat(10_000)}1)`, 'read a'],
    ['200 ORs', `SELECT 1 FROM a WHERE ${'(x = 1 AND y = 2) OR '.repeat(200)}false`, 'read a'],
    [
      '5,000 rows',
      `INSERT INTO a VALUES ${"(1, 'a', NULL, pi()), ".repeat(5000)}(1)`,
      'other write:a',
    ],
  ])('understands %s', async (_, sql, expected) => {
    expect(await summary(sql)).toBe(expected);
  });

  it.each([
    ['1 MB', `SELECT ${'x,'.repeat(500_000)}1`],
    ['1,000 parentheses', `SELECT ${'('.repeat(1000)}1${')'.repeat(1000)}`],
    ['1,000 subqueries', `${'SELECT * FROM ('.repeat(1000)}SELECT 1${') x'.repeat(1000)}`],
    ['a chain that fills the stack', `SELECT ${'x+'.repeat(15_000)}1`],
  ])('refuses %s, prints nothing, and works afterwards', async (name, sql) => {
    const printed = jest.spyOn(console, 'error');
    expect(await summary(sql)).toBe(UNPARSED);
    expect(await summary(`SELECT 1 FROM after_${name.length}`)).toBe(`read after_${name.length}`);
    expect(printed).not.toHaveBeenCalled();
    printed.mockRestore();
  });
});
