// Random queries and writes over a few small tables. Values come from small sets, so that conditions
// often match, and a write often changes a result.
const INTEGERS = [1, 2, 3, 4, 5, 6];
/** MySQL takes some of these for equal. */
const TEXTS = ['a', 'A', 'a ', 'b', 'é', 'e', 'ß', 'ss', '1'];

/** Columns that are not called like these hold integers. */
const isText = (column) => /^(name|slug|label|c2)$/.test(column);

export const TABLES = {
  users: ['id', 'name', 'team_id', 'active', 'karma'],
  articles: ['id', 'author_id', 'slug', 'score'],
  comments: ['id', 'article_id', 'user_id', 'parent_id', 'score'],
  tags: ['article_id', 'label'],
};
const VIEWS = { best: ['id', 'author_id', 'slug'], authored: ['id', 'author_id', 'name', 'karma'] };

export const SCHEMA = [
  'CREATE TABLE users (id INT PRIMARY KEY, name VARCHAR(9) UNIQUE, team_id INT, active INT, karma INT)',
  'CREATE TABLE articles (id INT PRIMARY KEY, author_id INT, slug VARCHAR(9), score INT)',
  `CREATE TABLE comments (id INT PRIMARY KEY, article_id INT, user_id INT, parent_id INT, score INT,
     FOREIGN KEY (article_id) REFERENCES articles (id) ON DELETE CASCADE ON UPDATE CASCADE)`,
  'CREATE TABLE tags (article_id INT, label VARCHAR(9), PRIMARY KEY (article_id, label))',
  ...[
    'users (team_id)',
    'articles (author_id)',
    'articles (slug)',
    'comments (user_id)',
    'comments (parent_id)',
  ].map((on, index) => `CREATE INDEX index${index} ON ${on}`),
  'CREATE VIEW best AS SELECT id, author_id, slug FROM articles ORDER BY score, id LIMIT 3',
  `CREATE VIEW authored AS SELECT a.id, a.author_id, u.name, u.karma
   FROM articles a LEFT JOIN users u ON u.id = a.author_id AND u.active < 4`,
];

/** `dice` is seeded, and `server` is `mysql`, `mariadb` or `postgres`. */
export function randomSql(dice, server) {
  const isPostgres = server === 'postgres';
  const pick = (list) => list[Math.floor(dice() * list.length)];
  const chance = (share) => dice() < share;
  /** Takes `[weight, make]` pairs. */
  const weighted = (...options) =>
    pick(options.flatMap(([weight, make]) => Array(Number(weight)).fill(make)))();
  const some = (most, make) => Array.from({ length: 1 + Math.floor(dice() * most) }, make);
  let names = 0;

  const valueFor = (column) => pick(isText(column) ? TEXTS : INTEGERS);
  const literal = (value) => (typeof value === 'string' ? `'${value}'` : String(value));
  const parameter = (value) => `«${JSON.stringify(value)}»`;
  const constant = (column) =>
    chance(0.03) ? 'NULL' : pick([literal, parameter])(valueFor(column));

  /** A column of these sources, as `[name, its SQL]`. With `like`, one of that column's type. */
  function column(sources, like) {
    const all = sources.flatMap(({ alias, columns }) =>
      columns.map((name) => [name, `${alias}.${name}`]),
    );
    const fitting = all.filter(([name]) => like === undefined || isText(name) === isText(like));
    const keys = fitting.filter(([name]) => !/score|active|karma/.test(name));
    return pick(chance(0.8) && keys.length > 0 ? keys : fitting) ?? [like, literal(valueFor(like))];
  }

  function keyed(sources) {
    const [name, sql] = column(sources);
    return weighted(
      [6, () => `${sql} = ${constant(name)}`],
      [1, () => `${constant(name)} = ${sql}`],
      [2, () => `${sql} IN (${some(3, () => constant(name)).join(', ')})`],
      [
        1,
        () => `${sql} ${isPostgres ? '= ANY' : 'IN'} (${parameter(some(3, () => valueFor(name)))})`,
      ],
    );
  }

  function link(left, right) {
    const [name, sql] = column(left);
    return `${sql} = ${column(right, name)[1]}`;
  }

  function condition(scope, depth) {
    const { sources, outer } = scope;
    const [name, sql] = column(sources);
    const inner = () => condition(scope, depth - 1);
    const nested = { ...scope, sources: [], outer: [...sources, ...outer] };
    const subquery = (wanted) => select(nested, depth - 1, wanted);
    const deep = Number(depth > 0);
    const not = () => (chance(0.25) ? 'NOT ' : '');
    return weighted(
      [8, () => keyed(sources)],
      [2, () => link(sources, [...sources, ...outer])],
      [
        1,
        () =>
          `${sql} ${pick(['IS NULL', 'IS NOT NULL', `< ${constant(name)}`, `<> ${constant(name)}`])}`,
      ],
      [1, () => `COALESCE(${sql}, ${literal(valueFor(name))}) = ${constant(name)}`],
      [1, () => `${sql} NOT IN (${constant(name)}, ${constant(name)})`],
      [
        1,
        () =>
          `(${sql}, ${column(sources, 'id')[1]}) IN (${some(2, () => `(${constant(name)}, ${constant('id')})`).join()})`,
      ],
      [1, () => `${sql} = ${pick(oddValues(name))}`],
      [3 * deep, () => `(${inner()} OR ${inner()})`],
      [2 * deep, () => `${inner()} AND ${inner()}`],
      [
        1 * deep,
        () => `${inner()} ${pick(isPostgres ? ['OR'] : ['OR', 'OR', 'XOR', '||'])} ${inner()}`,
      ],
      [2 * deep, () => pick([`NOT (${inner()})`, `NOT ${inner()}`, `(${inner()}) IS NOT TRUE`])],
      [3 * deep, () => `${not()}EXISTS (${subquery(['c0'])})`],
      [1 * deep, () => `${scalar(nested, depth - 1, name)} IS ${pick(['', 'NOT ', 'NOT '])}NULL`],
      [3 * deep, () => `${sql} ${not()}IN (${subquery([isText(name) ? 'c2' : 'c0'])})`],
      [1 * deep, () => `${sql} = ${scalar(nested, depth - 1, name)}`],
    );
  }

  /** Values that the server converts. */
  function oddValues(name) {
    if (isPostgres)
      return isText(name)
        ? ["'ab'::varchar(1)", "'ab'::char", "'a'::text"]
        : ["' 1'", '1.0', '1.4::int'];
    return isText(name)
      ? ['0', '1', "'' 'a'", "BINARY 'a'", 'FALSE']
      : ["'1'", "'1x'", '1.0', 'TRUE', "' 2'"];
  }

  function scalar(scope, depth, like) {
    const from = fromClause(scope, depth);
    const [, sql] = column(from.sources, like);
    const rest = `FROM ${from.sql} ${where({ ...scope, sources: from.sources }, depth)}`;
    return chance(0.5)
      ? `(SELECT MAX(${sql}) ${rest})`
      : `(SELECT ${sql} ${rest} ORDER BY 1 LIMIT 1)`;
  }

  function source(scope, depth, before) {
    const alias = `t${names++}`;
    const named = (all) => () => {
      const [name, columns] = pick(Object.entries(all));
      return { alias, columns, sql: `${name} ${alias}` };
    };
    const derived = (word, outer) => () => {
      const columns = ['c0', 'c1', 'c2'];
      return {
        alias,
        columns,
        sql: `${word}(${select({ ...scope, outer }, depth - 1, columns)}) ${alias}`,
      };
    };
    return weighted(
      [12, named(TABLES)],
      [1, named(VIEWS)],
      [Object.keys(scope.ctes).length > 0 ? 8 : 0, named(scope.ctes)],
      [depth > 0 ? 6 : 0, derived('', [])],
      [depth > 0 && before.length > 0 && server !== 'mariadb', derived('LATERAL ', before)],
    );
  }

  function fromClause(scope, depth) {
    const sources = [source(scope, depth, [])];
    let { sql } = sources[0];
    while (sources.length < 4 && chance(depth > 0 ? 0.5 : 0.25)) {
      const next = source(scope, depth, [...sources]);
      const kind = pick(['INNER', 'INNER', 'LEFT', 'LEFT', 'RIGHT', isPostgres ? 'FULL' : 'LEFT']);
      const on = [link([next], sources)];
      const shared =
        sources.length === 1 && sources[0].columns.filter((name) => next.columns.includes(name));
      sources.push(next);
      if (chance(0.4)) on.push(`(${condition({ ...scope, sources }, depth - 1)})`);
      const match =
        shared?.length > 0 && chance(0.15)
          ? `USING (${pick(shared)})`
          : `ON ${on.join(chance(0.9) ? ' AND ' : ' OR ')}`;
      sql += ` ${kind} JOIN ${next.sql} ${match}`;
    }
    return { sql, sources };
  }

  function where(scope, depth) {
    const { sources, outer } = scope;
    const parts = [
      ...(outer.length > 0 && chance(0.75) ? [link(sources, outer)] : []),
      ...(chance(scope.isTop ? 0.7 : 0.25) ? [keyed(sources)] : []),
      ...(chance(0.5) ? [condition({ ...scope, isTop: false }, depth)] : []),
    ];
    return parts.length > 0 ? `WHERE ${parts.join(' AND ')}` : '';
  }

  /** The same rows always give the same result: a LIMIT or a window sorts by every output. */
  function select(given, depth, wanted) {
    const scope = { ...given, isTop: false };
    if (depth > 0 && chance(0.07)) {
      const branch = () => `(${select(given, depth - 1, wanted)})`;
      return `${branch()} ${pick(['UNION', 'UNION ALL', 'EXCEPT', 'INTERSECT'])} ${branch()}`;
    }
    const { sql: from, sources } = fromClause(scope, depth);
    const outputs = wanted.map((name) => column(sources, name)[1]);
    const all = outputs.filter((sql) => sql.includes('.')).join(', ') || '1 + 0';
    const positions = wanted.map((_, index) => index + 1).join(', ');
    const [first, last] = [outputs[0], wanted.length > 1 ? 1 : 0];
    let [head, tail] = ['', ''];
    weighted(
      [8, () => undefined],
      [1, () => (head = 'DISTINCT')],
      [
        given.isTop ? 3 : 7,
        () => (tail = `ORDER BY ${positions} LIMIT ${pick([1, 2, 3])} OFFSET ${pick([0, 0, 1])}`),
      ],
      [1, () => outputs.forEach((sql, index) => (outputs[index] = `MAX(${sql})`))],
      [
        2,
        () => {
          outputs.forEach((sql, index) => index > 0 && (outputs[index] = `MIN(${sql})`));
          tail = `GROUP BY ${first} ${pick(['', '', 'HAVING COUNT(*) > 1', `HAVING MAX(${first}) = ${constant(wanted[0])}`])}`;
        },
      ],
      [last, () => (outputs[1] = pick([`RANK() OVER (ORDER BY ${all})`, 'COUNT(*) OVER ()']))],
      [
        last && depth > 0,
        () => (outputs[1] = scalar({ ...scope, outer: sources }, depth - 1, 'id')),
      ],
      [isPostgres, () => ([head, tail] = [`DISTINCT ON (${first})`, `ORDER BY ${positions}`])],
    );
    const list = outputs.map((sql, index) => `${sql} AS ${wanted[index]}`);
    if (given.isTop && !head && !tail && !/MAX/.test(first) && chance(0.1))
      list.unshift(`${pick(sources).alias}.*`);
    return `SELECT ${head} ${list.join(', ')} FROM ${from} ${where({ ...given, sources }, depth)} ${tail}`;
  }

  function withParameters(text) {
    const parameters = [];
    const sql = text.replace(/«(.*?)»/g, (_, json) => (parameters.push(JSON.parse(json)), '?'));
    return [sql, parameters];
  }

  function query() {
    names = 0;
    const columns = ['c0', 'c1', 'c2'];
    const scope = { sources: [], outer: [], ctes: {} };
    let head = '';
    if (chance(0.15)) {
      // A CTE may hide a table.
      const name = pick(['picked', 'picked', 'tags']);
      head = `WITH ${name} AS (${select(scope, 1, columns)}) `;
      scope.ctes = { [name]: columns };
    } else if (chance(0.03)) {
      head = `WITH RECURSIVE thread AS (SELECT id, parent_id FROM comments WHERE id = ${constant('id')}
        UNION SELECT c.id, c.parent_id FROM comments c JOIN thread ON c.parent_id = thread.id) `;
      scope.ctes = { thread: ['id', 'parent_id'] };
    }
    return withParameters(head + select({ ...scope, isTop: true }, pick([1, 1, 2]), columns));
  }

  /** It may fail, as on a duplicate key. */
  function write() {
    const [table, columns] = pick(Object.entries(TABLES));
    const value = (name) => (chance(0.08) ? 'NULL' : literal(valueFor(name)));
    const [set, by] = [pick(columns), chance(0.8) ? columns[0] : pick(columns)];
    const sql = weighted(
      [12, () => `INSERT INTO ${table} VALUES (${columns.map(value).join(', ')})`],
      [6, () => `UPDATE ${table} SET ${set} = ${value(set)} WHERE ${by} = ${value(by)}`],
      [
        table === 'users',
        () => `UPDATE users SET karma = ${value('karma')} WHERE id = ${value('id')}`,
      ],
      [table === 'tags' ? 4 : 2, () => `DELETE FROM ${table} WHERE ${by} = ${value(by)}`],
    );
    return { table, sql };
  }

  return { query, write };
}
