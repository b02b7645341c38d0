// Typical keyed reads with relations, as each ORM sends them. The reads are in `app/blogs`.
import { isDeepStrictEqual } from 'node:util';
import { eventually, waitFor } from '../../support/index.js';
import type { Answer, OrmApp } from './orm-app.js';

/**
 * Each write has a *group* of rows to itself, whose ids begin at `n`. User n has written the articles
 * n and n + 1, and the page of that user holds article n. That article has the tag n, and a comment by
 * user n + 1. Article n + 2, user n + 2 and tag n + 1 are related to none of these.
 */
const rowsOf = (n: number) => ({
  users: [0, 1, 2].map((i) => `${n + i}, 'user-${n + i}', 'old'`),
  tags: [0, 1].map((i) => `${n + i}, 'tag-${n + i}', 'old'`),
  articles: [0, 1, 2].map((i) => `${n + i}, 'slug-${n + i}', 'old', ${i < 2 ? n : n + 2}`),
  comments: [`${n}, 'old', ${n}, ${n + 1}`],
  article_tags: [`${n}, ${n}`],
});

const keysOf = (n: number) => ({
  toOne: n,
  toMany: n,
  manyToMany: n,
  nested: n,
  bySlug: `slug-${n}`,
  byIds: [n, n + 1],
  byAuthorName: `user-${n}`,
  byTagName: `tag-${n}`,
  page: n,
  counts: n,
});

/** Each write, and the reads whose answers it must change. */
const RELATED_WRITES: [sql: (n: number) => string, reads: string][] = [
  [
    (n) => `UPDATE users SET bio = 'new' WHERE id = ${n}`,
    'toOne nested bySlug byIds byAuthorName byTagName',
  ],
  [(n) => `UPDATE users SET bio = 'new' WHERE id = ${n + 1}`, 'nested'],
  [(n) => `UPDATE tags SET about = 'new' WHERE id = ${n}`, 'manyToMany nested byIds page'],
  [
    (n) => `INSERT INTO comments VALUES (${n + 1}, 'new', ${n}, ${n + 2})`,
    'toMany nested bySlug page counts',
  ],
  [(n) => `INSERT INTO article_tags VALUES (${n}, ${n + 1})`, 'manyToMany nested byIds page'],
  [(n) => `INSERT INTO article_tags VALUES (${n + 2}, ${n})`, 'byTagName'],
  [(n) => `UPDATE articles SET author_id = ${n} WHERE id = ${n + 2}`, 'byAuthorName page counts'],
];

/** A group that nobody reads. */
const UNREAD = 1000;

/** They change each table, however often they are repeated. */
const unrelatedWrites = (n: number) => [
  `UPDATE users SET bio = CONCAT(bio, '.') WHERE id = ${n}`,
  `UPDATE tags SET about = CONCAT(about, '.') WHERE id = ${n}`,
  `UPDATE articles SET title = CONCAT(title, '.') WHERE id = ${n}`,
  `UPDATE comments SET body = CONCAT(body, '.') WHERE id = ${n}`,
  `DELETE FROM article_tags WHERE article_id = ${n}`,
  `INSERT INTO article_tags VALUES (${n}, ${n})`,
];

/** By method. */
type Answers = Record<string, Answer>;

export function relationCases(current: () => OrmApp): void {
  /** For each related write, its own group, and the keys of the reads that it must change. */
  const cases = RELATED_WRITES.map(([sql, reads], index) => {
    const n = 10 * (index + 1);
    const keys = Object.fromEntries(reads.split(' ').map((read) => [read, keysOf(n)[read]]));
    return { n, sql: sql(n), keys };
  });
  const readAll = (uncached = false): Promise<Answers[]> =>
    Promise.all(cases.map(({ keys }) => current().ask('GET', 'readBlog', { keys, uncached })));

  async function write(statements: string[]): Promise<void> {
    for (const sql of statements) await current().database.query(sql);
    await current().settle();
  }

  beforeAll(() => {
    const groups = [UNREAD, ...cases.map(({ n }) => n)];
    const rowsIn = (table) => groups.flatMap((n) => rowsOf(n)[table]).join('), (');
    return write(
      Object.keys(rowsOf(0)).map((table) => `INSERT INTO ${table} VALUES (${rowsIn(table)})`),
    );
  });

  it('depends on no whole table in a keyed read with relations', async () => {
    const methods = [...new Set((await readAll()).flatMap(Object.keys))];
    expect(new Set(methods.map(readOf))).toEqual(new Set(Object.keys(keysOf(0))));
    // A value is listed once its probes have ended.
    const explanations = await waitFor(async () => {
      const all = await current().explain(...methods);
      const isListed = (one) => one.dependsOn.length + Object.keys(one.notStored).length > 0;
      return all.every(isListed) ? all : undefined;
    });
    const flaws = explanations.flatMap(({ name, dependsOn, notStored }) => [
      ...Object.keys(notStored).map((why) => `${name} is not stored: ${why}`),
      ...dependsOn.flatMap(({ table, whole }) =>
        Object.keys(whole).map((why) => `${name} depends on all of ${table}: ${why}`),
      ),
    ]);
    expect(flaws).toEqual([]);
  });

  it('keeps such a value after unrelated writes, and outdates it after a related one', async () => {
    // A value depends on whole tables until its probes have ended, so the first try may lose hits.
    // Once all have survived, only their narrow dependencies can notice the related writes.
    const before = await eventually(async () => {
      const answers = await readAll();
      await write(unrelatedWrites(UNREAD));
      expect(await readAll()).toEqual(answers);
      return answers;
    });

    await write(cases.map(({ sql }) => sql));

    const [after, truth] = [await readAll(), await readAll(true)];
    expect(after.map(valuesOf)).toEqual(truth.map(valuesOf));
    for (const [index, { sql }] of cases.entries()) {
      const [old, now] = [valuesOf(before[index]), valuesOf(after[index])];
      const unchanged = Object.keys(now).filter((one) => isDeepStrictEqual(old[one], now[one]));
      expect([sql, unchanged]).toEqual([sql, []]);
    }
  });
}

function readOf(method: string): string {
  return method.split('_')[1];
}

/** With each list sorted, since most of the reads ask for no order. */
function valuesOf(answers: Answers): Record<string, unknown> {
  const byText = (a, b) => JSON.stringify(a).localeCompare(JSON.stringify(b));
  const sorted = (_, value) => (Array.isArray(value) ? value.toSorted(byText) : value);
  return Object.fromEntries(
    Object.entries(answers).map(([method, { text }]) => [
      method,
      JSON.parse(JSON.stringify(text), sorted),
    ]),
  );
}
