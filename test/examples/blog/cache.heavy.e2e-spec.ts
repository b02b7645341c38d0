import { isDeepStrictEqual } from 'node:util';
import fc from 'fast-check';
import { freshRedis, reached, waitFor } from '../../support/index.js';
import { describeOnPgBouncer } from '../../support/postgres.js';
import { type BlogDatabase, blogOnMysql, blogOnPostgres } from './blog-database.js';
import { BLOG_QUERY, BlogInstance } from './blog-instance.js';
import { mayBeMiss, missesByHand, type Page, pagesOf } from './pages.js';
import { readRows, resetRows } from './rows.js';
import { anyWrite, perform, truncatedBy } from './writes.js';

/** Shrinking would take minutes. A failure prints its writes, and its seed repeats them. */
const SEEDED = { endOnFailure: true, unbiased: true };
const TEST_MS = 300_000;
/** On a busy machine, a probe can miss its deadline. That says nothing of the SQL. */
const PROBE_WAS_LATE = /too many probes were waiting|the probe of that table failed/;

const NAMES = [
  'cafe',
  'Café',
  'RÉSUMÉ',
  'tides',
  'naïve',
  'Naive ',
  'ÑANDÚ',
  'nandu',
  'Zoë',
  'ZOE',
];
/** The equals of these depend on the collation, so they may cost reloads. They must still be right. */
const HARD_NAMES = ['Straße', 'strasse', 'œuvre', '🌊'];

describe('two instances of the blog on MySQL', () => {
  cacheCases(blogOnMysql, { seed: 2026, sequences: 11 });
});

// These two have different seeds, so together they try as many writes.
describe('two instances of the blog on PostgreSQL', () => {
  cacheCases(blogOnPostgres, { seed: 2026, sequences: 6 });
});

describeOnPgBouncer('two instances of the blog behind PgBouncer', () => {
  cacheCases(() => blogOnPostgres({ isPooled: true }), { seed: 2027, sequences: 6 });
});

function cacheCases(create: () => Promise<BlogDatabase>, { seed, sequences }): void {
  let redis;
  let database: BlogDatabase;
  let instances: BlogInstance[];
  let uncached: BlogInstance;

  beforeAll(async () => {
    redis = await freshRedis();
    database = await create();
    const { folder } = database;
    const start = (cache: 'strong' | 'off') =>
      BlogInstance.start({ folder, databaseUrl: database.url, redisUrl: redis.url, cache });
    // The first to start runs the migrations.
    uncached = await start('off');
    instances = await Promise.all([start('strong'), start('strong')]);
  }, TEST_MS);

  // Their heartbeats would slow down the next server's tests.
  afterAll(() => Promise.all([uncached, ...(instances ?? [])].map((instance) => instance?.kill())));

  const queries = () => instances[0].queries + instances[1].queries;

  /** By path. */
  async function readAll(instance: BlogInstance, pages: Page[]) {
    const read = async ({ path }: Page) => [path, await instance.read(path)];
    return Object.fromEntries(await Promise.all(pages.map(read)));
  }

  async function expectAnswers(pages: Page[], answers) {
    const expected = Object.fromEntries(pages.map(({ path }) => [path, answers[path]]));
    const given = await Promise.all(instances.map((instance) => readAll(instance, pages)));
    expect(given).toEqual([expected, expected]);
  }

  async function expectUncachedAnswers(pages: Page[]) {
    const before = uncached.queries;
    const answers = await readAll(uncached, pages);
    expect(uncached.queries - before).toBeGreaterThanOrEqual(pages.length);
    await expectAnswers(pages, answers);
    return answers;
  }

  /** A write outdates copies once more when it moves from the outbox to the log. */
  function writesLogged() {
    return waitFor(
      async () => (await database.query('SELECT 1 FROM breakwater_outbox')).length === 0,
    );
  }

  /** Until its probes end, a new copy depends on whole tables, and its load keeps the lease. */
  function probesEnded() {
    return waitFor(async () => (await redis.client.keys('*:lease:*')).length === 0);
  }

  /** Gives the answers for the first rows, which both instances have then cached. */
  async function startAfresh(pages: Page[]) {
    await resetRows(database);
    await writesLogged();
    return expectUncachedAnswers(pages);
  }

  /** Performs the write, and gives the rows before and after it. */
  async function rowsAround(write) {
    await probesEnded();
    const before = await readRows(database);
    await perform(write, before, instances, database);
    return [before, await readRows(database)];
  }

  const anySequence = () =>
    fc.array(anyWrite(NAMES, database.hasExactTriggers ? 2 : 0), { minLength: 8, maxLength: 8 });

  it(
    'gives the uncached answers after each write, and reloads only what the write matches',
    async () => {
      const pages = pagesOf(database.pageNames);
      const seen = { hits: 0, changes: 0, cascades: 0, truncates: 0 };
      const property = fc.asyncProperty(anySequence(), async (writes) => {
        let old = await startAfresh(pages);
        for (const write of writes) {
          const [before, after] = await rowsAround(write);
          const answers = await readAll(uncached, pages);
          const hits = pages.filter(
            (page) =>
              !mayBeMiss(
                page.conditions(old[page.path]),
                [before, after],
                database,
                truncatedBy(write),
              ),
          );
          const others = pages.filter((page) => !hits.includes(page));
          // First while the write is most likely in the outbox, and again when it is in the log.
          for (const wait of [() => undefined, writesLogged]) {
            await wait();
            const sent = queries();
            await expectAnswers(hits, answers);
            expect({ write, queries: queries() - sent }).toEqual({ write, queries: 0 });
            await expectAnswers(others, answers);
          }
          seen.hits += hits.length;
          seen.changes += others.filter(
            ({ path }) => !isDeepStrictEqual(old[path], answers[path]),
          ).length;
          if (after.article_tags.length < before.article_tags.length) {
            if (write.kind.includes('delete')) seen.cascades++;
            if (write.kind.includes('truncate')) seen.truncates++;
          }
          old = answers;
        }
      });
      await fc.assert(property, { ...SEEDED, seed, numRuns: sequences });
      // Writes that were all refused would prove nothing, and neither would ones that match every page.
      expect(seen.changes).toBeGreaterThan(4.5 * sequences);
      expect(seen.hits).toBeGreaterThan(27.5 * sequences);
      expect(seen.cascades).toBeGreaterThan(0);
      expect(seen.truncates > 0).toBe(database.hasExactTriggers);
    },
    TEST_MS,
  );

  it(
    'has at least 90% of the hits that dependencies written by hand would give',
    async () => {
      const pages = pagesOf(database.pageNames);
      const hits = { derived: 0, byHand: 0 };
      let turns = 0;
      for (const writes of fc.sample(anySequence(), { ...SEEDED, seed, numRuns: sequences })) {
        let old = await startAfresh(pages);
        for (const write of writes) {
          const [before, after] = await rowsAround(write);
          await writesLogged();
          const answers = await readAll(uncached, pages);
          // The instances take turns, so a hit often needs the other's entry in Redis.
          const instance = instances[turns++ % instances.length];
          for (const { path, conditions } of pages) {
            const sent = queries();
            expect(await instance.read(path)).toEqual(answers[path]);
            if (queries() === sent) hits.derived++;
            if (!missesByHand(conditions(old[path]), [before, after], database, truncatedBy(write)))
              hits.byHand++;
          }
          old = answers;
        }
      }
      expect(hits.byHand).toBeGreaterThan(27.5 * sequences);
      expect(hits.derived).toBeGreaterThanOrEqual(0.9 * hits.byHand);
    },
    TEST_MS,
  );

  it('depends on whole tables only for the counts of all tags', async () => {
    // The counts include the earlier tests' many probes. Only those may have been late.
    const lateProbes = async () =>
      (await instances[0].read('/explain')).flatMap(({ name, dependsOn }) =>
        dependsOn.flatMap(({ table, whole }) =>
          Object.entries(whole)
            .filter(([reason]) => PROBE_WAS_LATE.test(reason))
            .map((counted) => [name, table, ...counted]),
        ),
      );
    await probesEnded();
    const lateBefore = await lateProbes();
    await resetRows(database);
    await writesLogged();
    await readAll(instances[0], pagesOf(database.pageNames));
    await probesEnded();
    expect(await lateProbes()).toEqual(lateBefore);

    const methods = (await instances[0].read('/explain')).map(({ name, dependsOn, notStored }) => {
      expect(notStored).toEqual({});
      const tables = dependsOn.flatMap(({ table, columns, whole }) => [
        ...columns.map((column) => `${table}.${column}`),
        ...(Object.keys(whole).some((reason) => !PROBE_WAS_LATE.test(reason)) ? [table] : []),
      ]);
      return [name.split('.').at(-1), tables];
    });
    expect(Object.fromEntries(methods)).toEqual({
      find: ['article_tags.article_id', 'articles.slug', 'tags.id', 'users.id'],
      listByTag: ['article_tags.tag_id', 'articles.id', 'tags.name', 'users.id'],
      listByAuthor: ['articles.author_id', 'users.name'],
      countByTag: ['article_tags', 'tags'],
    });
  });

  it(
    'gives the uncached answers after bursts of writes that overlap with reads',
    async () => {
      const pages = pagesOf(['CAFÉ', 'resume', 'STRASSE', 'straße', 'oeuvre', '🌊']);
      // A TRUNCATE of two tables can deadlock with a query that joins them, with or without a cache.
      const truncating = database.hasExactTriggers ? 1 : 0;
      const burst = fc.array(anyWrite([...HARD_NAMES, 'cafe', 'RÉSUMÉ'], truncating), {
        minLength: 1,
        maxLength: 4,
      });
      const property = fc.asyncProperty(
        fc.array(burst, { minLength: 4, maxLength: 4 }),
        async (bursts) => {
          await resetRows(database);
          for (const writes of bursts) {
            const reading = Promise.all(instances.map((instance) => readAll(instance, pages)));
            const writing = async () => {
              for (const write of writes)
                await perform(write, await readRows(database), instances, database);
            };
            await Promise.all([reading, writing()]);
            await expectUncachedAnswers(pages);
          }
        },
      );
      await fc.assert(property, { ...SEEDED, seed, numRuns: Math.ceil(sequences / 3) });
    },
    TEST_MS,
  );

  it.each([
    ['/tags/café', 'INSERT INTO article_tags (article_id, tag_id) VALUES (9023, 9011)'],
    ['/users/cafe', 'UPDATE articles SET author_id = 9001 WHERE id = 9023'],
  ])('does not keep the list %s if a row joined it during its load', async (path, join) => {
    const [loading, other] = instances;
    const idsOn = async (instance: BlogInstance) =>
      (await instance.read(path)).articles.map(({ id }) => id);
    await resetRows(database);
    await writesLogged();
    const old = await idsOn(uncached);

    // The database has answered, and the instance does not have the answer yet.
    const hold = loading.databaseProxy.holdReply(BLOG_QUERY);
    const held = idsOn(loading);
    await reached(hold);
    await database.query(join);
    await writesLogged();
    // A strong read makes the instance read the log. So it hears of the write before the load ends,
    // at a time when it cannot know yet which rows the list depends on.
    await loading.read('/tags');
    hold.release();
    expect(await held).toEqual(old);

    // The other instance asks first, so that it would find the old list in Redis.
    expect(await idsOn(other)).toEqual([9023, ...old]);
    expect(await idsOn(loading)).toEqual([9023, ...old]);
  });
}
