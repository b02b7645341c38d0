// Typical keyed reads with relations, as each ORM sends them. The reads are in `app/blogs`.
import { isDeepStrictEqual } from 'node:util';
import { eventually } from '../../support/index.js';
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

/** One for each table. They touch only a group that nobody reads. */
const unrelatedWrites = (n: number) => [
  `UPDATE users SET bio = 'new' WHERE id = ${n}`,
  `UPDATE tags SET about = 'new' WHERE id = ${n}`,
  `UPDATE articles SET title = 'new' WHERE id = ${n}`,
  `DELETE FROM comments WHERE id = ${n}`,
  `DELETE FROM article_tags WHERE article_id = ${n}`,
];

/** By method. */
type Answers = Record<string, Answer>;

export function relationCases(current: () => OrmApp): void {
  let lastId = 0;

  async function addGroups(count: number): Promise<number[]> {
    const groups = Array.from({ length: count }, () => (lastId += 10));
    for (const table of Object.keys(rowsOf(0))) {
      const rows = groups.flatMap((n) => rowsOf(n)[table]);
      await current().database.query(`INSERT INTO ${table} VALUES (${rows.join('), (')})`);
    }
    await current().settle();
    return groups;
  }

  async function readAll(groups: number[], uncached = false): Promise<Answers[]> {
    const answers = [];
    for (const n of groups)
      answers.push(await current().ask('GET', 'readBlog', { keys: keysOf(n), uncached }));
    return answers;
  }

  async function write(statements: string[]): Promise<void> {
    for (const sql of statements) await current().database.query(sql);
    await current().settle();
  }

  it('depends on no whole table in a keyed read with relations', async () => {
    const [answers] = await readAll(await addGroups(1));
    const methods = Object.keys(answers);
    expect(new Set(methods.map(readOf))).toEqual(new Set(Object.keys(keysOf(0))));
    for (const method of methods) {
      // A value is listed once its probes have ended.
      const { dependsOn, notStored } = await eventually(async () => {
        const explanation = await current().explain(method);
        expect([explanation.dependsOn, explanation.notStored]).not.toEqual([[], {}]);
        return explanation;
      });
      const whole = dependsOn.filter((table) => Object.keys(table.whole).length > 0);
      expect({ method, whole, notStored }).toEqual({ method, whole: [], notStored: {} });
      expect(dependsOn.length).toBeGreaterThan(1);
    }
  });

  it('keeps such a value after unrelated writes, and outdates it after a related one', async () => {
    const groups = await addGroups(RELATED_WRITES.length);
    // A value depends on whole tables until its probes have ended, so the first try may lose hits.
    // Once all have survived, only the narrow dependencies can notice the writes below.
    const before = await eventually(async () => {
      const [unread] = await addGroups(1);
      const answers = await readAll(groups);
      await write(unrelatedWrites(unread));
      expect(await readAll(groups)).toEqual(answers);
      return answers;
    }, 60_000);

    await write(RELATED_WRITES.map(([sql], index) => sql(groups[index])));

    const [after, truth] = [await readAll(groups), await readAll(groups, true)];
    expect(after.map(valuesOf)).toEqual(truth.map(valuesOf));
    for (const [index, [sql, reads]] of RELATED_WRITES.entries()) {
      const [old, now] = [valuesOf(before[index]), valuesOf(after[index])];
      const unchanged = Object.keys(now).filter(
        (method) =>
          reads.split(' ').includes(readOf(method)) && isDeepStrictEqual(old[method], now[method]),
      );
      expect([sql(0), unchanged]).toEqual([sql(0), []]);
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
