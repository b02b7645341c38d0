// What a bare decorator depends on, case by case. `differential` tries random queries.
import { stopApps } from '../support/host-app.js';
import { describeOnEachServer, setUp, startBareApp } from './bare-app.js';
import { SCHEMA, TABLES } from './random-sql.js';

const ROWS = [
  ...['tags', 'comments', 'articles', 'users'].map((table) => `DELETE FROM ${table}`),
  "INSERT INTO users VALUES (1, 'ada', 1, 1, 0), (2, 'bob', 1, 0, 0), (3, 'cy', 2, 1, 0)",
  "INSERT INTO articles VALUES (1, 1, 'one', 10), (2, 2, 'two', 20), (3, 7, 'three', 30), (4, 3, 'four', 40)",
  'INSERT INTO comments VALUES (1, 1, 2, NULL, 0), (2, 2, 3, NULL, 0)',
  "INSERT INTO tags VALUES (1, 'x'), (2, 'y')",
];
const JOINED = 'SELECT a.id, u.name FROM articles a';

/** A query, a write that must leave its value cached (if any can), and a write that changes its result. */
const CASES = {
  'a new row that meets the condition': [
    'SELECT id FROM comments WHERE article_id = 1',
    'INSERT INTO comments VALUES (8, 2, 1, NULL, 0)',
    'INSERT INTO comments VALUES (9, 1, 1, NULL, 0)',
  ],
  'a constant that is carried through a join': [
    'SELECT c.id FROM articles a JOIN comments c ON c.article_id = a.id WHERE a.id = 1',
    'DELETE FROM comments WHERE id = 2',
    'DELETE FROM comments WHERE id = 1',
  ],
  'a joined row that is inserted later': [
    `${JOINED} LEFT JOIN users u ON u.id = a.author_id WHERE a.slug = 'three'`,
    "UPDATE users SET name = 'al' WHERE id = 1",
    "INSERT INTO users VALUES (7, 'late', 1, 1, 0)",
  ],
  'a joined row that the result does not show': [
    `${JOINED} JOIN users u ON u.id = a.author_id AND u.active = 1 WHERE a.id IN (1, 2)`,
    'UPDATE users SET active = 0 WHERE id = 3',
    'UPDATE users SET active = 1 WHERE id = 2',
  ],
  'a row beyond the page': [
    `${JOINED} JOIN users u ON u.id = a.author_id WHERE a.id IN (1, 2) ORDER BY u.name LIMIT 1`,
    "UPDATE users SET name = 'a' WHERE id = 3",
    "UPDATE users SET name = 'aa' WHERE id = 2",
  ],
  'a row whose absence is asked for': [
    'SELECT a.id FROM articles a LEFT JOIN tags t ON t.article_id = a.id WHERE a.author_id = 3 AND t.label IS NULL',
    "INSERT INTO tags VALUES (1, 'z')",
    "INSERT INTO tags VALUES (4, 'z')",
  ],
  'the kept side of a LEFT JOIN': [
    `${JOINED} LEFT JOIN users u ON u.id = a.author_id AND a.id = 1`,
    undefined,
    'DELETE FROM articles WHERE id = 4',
  ],
  'a filter on a relation': [
    `${JOINED} LEFT JOIN users u ON u.id = a.author_id WHERE u.name = 'ada'`,
    'DELETE FROM articles WHERE id = 4',
    'UPDATE articles SET author_id = 1 WHERE id = 3',
  ],
  'a condition above a LIMIT': [
    'SELECT id FROM (SELECT id, author_id FROM articles ORDER BY score LIMIT 1) top WHERE author_id = 1',
    undefined,
    'UPDATE articles SET score = 1 WHERE id = 4',
  ],
  'each branch of an OR': [
    "SELECT score FROM articles WHERE id = 1 OR slug = 'two'",
    'UPDATE articles SET score = 1 WHERE id = 3',
    'UPDATE articles SET score = 1 WHERE id = 2',
  ],
  'a NOT': [
    'SELECT id FROM articles WHERE NOT (id = 1)',
    undefined,
    'DELETE FROM articles WHERE id = 4',
  ],
  'a subquery': [
    "SELECT slug FROM articles WHERE id IN (SELECT article_id FROM tags WHERE label = 'x')",
    "UPDATE articles SET slug = 'b' WHERE id = 2",
    "UPDATE articles SET slug = 'a' WHERE id = 1",
  ],
  'a CTE': [
    'WITH mine AS (SELECT id, author_id FROM articles) SELECT id FROM mine WHERE author_id = 1',
    'DELETE FROM articles WHERE id = 4',
    'UPDATE articles SET author_id = 1 WHERE id = 3',
  ],
  'a view': [
    'SELECT name FROM authored WHERE id = 1',
    "UPDATE users SET name = 'c' WHERE id = 3",
    "UPDATE users SET name = 'a' WHERE id = 1",
  ],
  'a view that renames its columns': [
    'SELECT author_id FROM swapped WHERE id = 7',
    undefined,
    'UPDATE articles SET author_id = 7 WHERE id = 1',
  ],
  'a hot column that it leaves out': [
    'SELECT name FROM users WHERE id = 1',
    'UPDATE users SET karma = 5 WHERE id = 1',
    "UPDATE users SET karma = 6, name = 'a' WHERE id = 1",
  ],
  ...Object.fromEntries(
    [
      'SELECT karma FROM users WHERE id = 1',
      'SELECT * FROM users WHERE id = 1',
      'SELECT u.* FROM users u WHERE id = 1',
      'SELECT id FROM users WHERE team_id = 1 ORDER BY karma, id',
      'SELECT karma FROM authored WHERE id = 1',
      'SELECT id FROM users NATURAL JOIN (SELECT 0 AS karma) zero WHERE id = 1',
    ].map((sql) => [
      `a hot column, in ${sql}`,
      [sql, 'UPDATE users SET karma = 5 WHERE id = 3', 'UPDATE users SET karma = 5 WHERE id = 1'],
    ]),
  ),
  'a column that is computed from a hot one': [
    'SELECT doubled FROM counters WHERE id = 1',
    'UPDATE counters SET hits = hits + 1 WHERE id = 2',
    'UPDATE counters SET hits = hits + 1 WHERE id = 1',
  ],
  'a probe by an enum': [
    "SELECT u.name FROM events e JOIN users u ON u.id = e.user_id WHERE e.state = 'new'",
    "UPDATE users SET name = 'c' WHERE id = 3",
    "UPDATE users SET name = 'a' WHERE id = 1",
  ],
  'a probe by a date': [
    "SELECT u.name FROM events e JOIN users u ON u.id = e.user_id WHERE e.day = '2026-01-31'",
    "UPDATE users SET name = 'c' WHERE id = 3",
    "UPDATE users SET name = 'a' WHERE id = 1",
  ],
};

/** Each condition must find article 4. */
const findingFour = (...conditions: string[]) =>
  Object.fromEntries(
    conditions.map((where) => [
      where,
      [`SELECT id FROM articles a WHERE ${where}`, undefined, 'DELETE FROM articles WHERE id = 4'],
    ]),
  );

/** Two integers that are the same float. Only the first is in the table. */
const [BIG, NEXT] = ['9007199254740992', '9007199254740993'];
const inBig = (where: string) => `SELECT n FROM big IGNORE INDEX (PRIMARY) WHERE ${where}`;
const ADD_TO_BIG = `UPDATE big SET n = n + 1 WHERE id = ${BIG}`;

const MYSQL_AND_MARIADB = {
  ...findingFour(
    'slug = 0',
    'id = 1 || id = 4',
    'id = 1 AND score = 10 XOR id = 4',
    "id = 1 AND BINARY slug = 'one' OR id = 4",
    'id = 1 /*! OR id = 4 */',
    'id = 1--3',
    "slug = 'fo' 'ur'",
    `slug = 'fo' "ur"`,
    "id = '4x'",
    'slug = "four"',
    "slug = 'FOUR'",
  ),
  ...Object.fromEntries(
    [`id = '${BIG}'`, `id IN ('${BIG}', '5')`].map((where) => [
      where,
      [inBig(where), 'REPLACE INTO big VALUES (7, 0)', ADD_TO_BIG],
    ]),
  ),
  'the seventh digit of a FLOAT, beside a hot column': [
    'SELECT size + 0 FROM counters WHERE id = 1',
    undefined,
    'UPDATE counters SET size = size + 1 WHERE id = 1',
  ],
  'a column with an odd name, beside a hot one': [
    'SELECT `#votes` FROM counters WHERE id = 1',
    undefined,
    'UPDATE counters SET `#votes` = 7 WHERE id = 1',
  ],
};

const SPECIAL_CASES = {
  mariadb: MYSQL_AND_MARIADB,
  mysql: {
    ...MYSQL_AND_MARIADB,
    ...Object.fromEntries(
      [`id IN ('${NEXT}', 5)`, `'${NEXT}' IN (id, id)`].map((where) => [
        where,
        [inBig(where), undefined, ADD_TO_BIG],
      ]),
    ),
  },
  postgres: {
    ...findingFour(
      "slug = 'fourth'::varchar(4)",
      'id = 3.6::int',
      "id = ' 4'",
      "slug::char = 'f'",
      'EXISTS (SELECT (SELECT mode() WITHIN GROUP (ORDER BY u.id)) FROM users u WHERE a.id = 1)',
    ),
    'a whole row': [
      'SELECT to_json(u) FROM users u WHERE id = 1',
      undefined,
      'UPDATE users SET karma = 5 WHERE id = 1',
    ],
    'a column that only a child table has, beside a hot one': [
      'SELECT extra FROM more_counters WHERE id = 3',
      undefined,
      'UPDATE more_counters SET extra = 1',
    ],
  },
};

const SPECIAL_SCHEMA = {
  mysql: [
    'ALTER TABLE counters ADD size FLOAT DEFAULT 1234567, ADD `#votes` INT',
    `INSERT INTO big VALUES (${BIG}, 0)`,
  ],
  postgres: [
    'CREATE TABLE more_counters (extra INT) INHERITS (counters)',
    'INSERT INTO more_counters (id) VALUES (3)',
  ],
};

describeOnEachServer('a bare decorator', (freshDatabase, server) => {
  const dialect = server === 'postgres' ? server : 'mysql';
  let database, bare;
  beforeAll(async () => {
    database = await freshDatabase();
    const state = dialect === 'mysql' ? "ENUM('new', 'done')" : 'state';
    for (const statement of [
      ...SCHEMA,
      ...(dialect === 'mysql' ? [] : ["CREATE TYPE state AS ENUM ('new', 'done')"]),
      'CREATE VIEW swapped (author_id, id) AS SELECT id, author_id FROM articles',
      'CREATE TABLE counters (id INT PRIMARY KEY, hits INT, doubled INT GENERATED ALWAYS AS (2 * hits) STORED)',
      'INSERT INTO counters (id, hits) VALUES (1, 0), (2, 0)',
      `CREATE TABLE events (id INT PRIMARY KEY, user_id INT, state ${state}, day DATE, UNIQUE (state, day))`,
      "INSERT INTO events VALUES (1, 1, 'new', '2026-01-31'), (2, 3, 'done', '2026-02-01')",
      'CREATE TABLE big (id BIGINT PRIMARY KEY, n INT)',
      ...SPECIAL_SCHEMA[dialect],
    ])
      await database.query(statement);
    await setUp(database, [...Object.keys(TABLES), 'events', 'big'], {
      hot: ['users.karma', 'counters.hits'],
    });
    bare = await startBareApp(database);
    await bare.settle();
  });
  afterAll(stopApps);

  it.each(Object.entries({ ...CASES, ...SPECIAL_CASES[server] }))(
    'follows %s',
    async (_, [sql, unrelated, related]) => {
      for (const statement of ROWS) await database.query(statement);
      await bare.settle();
      const { rows } = await bare.ask(sql);
      if (unrelated) {
        await database.query(unrelated);
        expect(await bare.ask(sql)).toEqual({ rows, isHit: true });
      }

      await database.query(related);
      const actual = await bare.query(sql);
      expect(actual).not.toEqual(rows);
      expect((await bare.ask(sql)).rows).toEqual(actual);
    },
  );
});
