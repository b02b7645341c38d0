import { readFile } from 'node:fs/promises';
import { join } from 'node:path';
import pg from 'pg';
import { freePort, LOOPBACK } from '../../../src/tools/launcher/ports.js';
import { eventually } from '../../support/index.js';
import { describeOnPgBouncer, startPgBouncer, startPostgres } from '../../support/postgres.js';
import { CoursesApp, installedExample, migrations, runIn } from './courses-app.js';

/** Far below the 30 s that a copy lasts, so that its expiry cannot pass for an invalidation. */
const SOON = { timeoutMs: 10_000 };
let folder, postgres, database, stores, writer, other;

beforeAll(async () => {
  [folder, postgres] = await Promise.all([installedExample(), startPostgres()]);
  database = await postgres.createDatabase();
  for (const sql of await migrations()) await database.query(sql);
  stores = { DATABASE_URL: database.url };
  [writer, other] = await Promise.all([1, 2].map(() => CoursesApp.start(folder, stores)));
}, 600_000);

/** A busy machine may give a 503. That does not claim to be current, so we ask again. */
const read = (app, path) =>
  eventually(async () => {
    const reply = await app.http.get(path);
    if (reply.status === 503) throw new Error(reply.text);
    return reply;
  });

const explain = async (app) => (await app.http.get('/cache')).json();

function untilHit(app, path) {
  const hits = async () => (await explain(app)).reduce((sum, method) => sum + method.hits, 0);
  return eventually(async () => {
    const before = await hits();
    await app.http.get(path);
    expect(await hits()).toBe(before + 1);
  });
}

/** Has both instances keep a copy of each answer, which a later write must then outdate. */
async function warm(...paths) {
  // A copy is outdated once more when an earlier write moves from the outbox to the log.
  await eventually(async () => expect(await database.query('TABLE breakwater_outbox')).toEqual([]));
  for (const app of [writer, other]) {
    for (const path of paths) await untilHit(app, path);
  }
}

const expectSoon = (app, path, check) => eventually(async () => check(await read(app, path)), SOON);

async function createCourse(topic = 'any', seatsLeft = 1) {
  const course = { title: 'Sailing', topic, seatsLeft, lessons: [{ title: 'Knots' }] };
  const reply = await writer.http.send('POST', '/courses', course);
  expect(reply.status).toBe(201);
  const { id } = reply.json();
  const [lesson] = await database.query('SELECT id FROM "Lesson" WHERE "courseId" = $1', [id]);
  return { id, path: `/courses/${id}`, lessonPath: `/lessons/${lesson.id}` };
}

const book = (path, student) => writer.http.send('POST', `${path}/bookings`, { student });

it('is built without TypeORM and mysql2', async () => {
  const { packages } = JSON.parse(await readFile(join(folder, 'package-lock.json'), 'utf8'));
  const names = Object.keys(packages).map((path) => path.split('node_modules/').at(-1));
  expect(names.filter((name) => /^(typeorm|mysql2|pg)$/.test(name))).toEqual(['pg']);
});

it('has the migration that `setup` writes, and the setting that it prints', async () => {
  const [own, ...generated] = await migrations();
  const bare = await postgres.createDatabase();
  await bare.query(own);
  const args = ['setup', 'Course', 'Lesson', '--out', 'again/migration.sql'];

  const printed = await runIn(folder, 'node_modules/.bin/breakwater', args, {
    DATABASE_URL: bare.url,
  });

  expect([await readFile(join(folder, 'again/migration.sql'), 'utf8')]).toEqual(generated);
  const withoutLayout = (code) => code.replaceAll(/[\s,]/g, '');
  const [, setting] = /add to prisma\.config\.ts:(.+externalTables.+)/s.exec(printed)!;
  const config = await readFile(join(folder, 'prisma.config.ts'), 'utf8');
  expect(withoutLayout(config)).toContain(withoutLayout(setting));
});

it("keeps Prisma away from each of Breakwater's tables", async () => {
  const config = await readFile(join(folder, 'prisma.config.ts'), 'utf8');
  const tables = await database.query(
    `SELECT schemaname || '.' || tablename AS name FROM pg_tables WHERE tablename LIKE 'breakwater%'`,
  );
  expect(config.match(/public\.\w+/g).toSorted()).toEqual(
    tables.map(({ name }) => name).toSorted(),
  );
});

it('answers a row, a relation and a list while their tables are locked', async () => {
  const { id, path, lessonPath } = await createCourse('hits');
  const paths = [lessonPath, path, '/topics/hits'];
  await warm(...paths);
  const blocker = new pg.Client(database.url);
  await blocker.connect();
  await blocker.query('BEGIN; LOCK "Course", "Lesson"');

  const bodies = await Promise.all(
    paths.map(async (one) => (await read(other, one)).json()),
  ).finally(() => blocker.end());

  expect(bodies).toMatchObject([
    { title: 'Knots' },
    { title: 'Sailing', lessons: [{ title: 'Knots' }] },
    [{ id, title: 'Sailing' }],
  ]);
});

it('depends on single rows in each method', async () => {
  const { path, lessonPath } = await createCourse('keys');
  await warm(path, lessonPath, '/topics/keys');

  const by = (table, column) => ({ table, columns: [column], whole: {} });
  expect((await explain(other)).map(({ name, dependsOn }) => [name, dependsOn])).toEqual([
    ['AppModule.CoursesService.findLesson', [by('lesson', 'id')]],
    ['AppModule.CoursesService.find', [by('course', 'id'), by('lesson', 'courseId')]],
    ['AppModule.CoursesService.list', [by('course', 'topic')]],
  ]);
});

describe('a write through Prisma shows at once on its instance, and soon on another', () => {
  const expectOnBoth = async (path, check) => {
    check(await read(writer, path));
    await expectSoon(other, path, check);
  };

  it('for a nested write', async () => {
    const { id, lessonPath } = await createCourse();
    const nextLesson = lessonPath.replace(/\d+/, (last) => String(Number(last) + 1));
    await warm(`/courses/${id + 1}`, nextLesson, '/topics/nested');
    for (const app of [writer, other]) {
      expect((await read(app, `/courses/${id + 1}`)).status).toBe(404);
      expect((await read(app, nextLesson)).status).toBe(404);
    }
    expect((await read(writer, '/topics/nested')).json()).toEqual([]);

    const { path } = await createCourse('nested');

    expect((await read(writer, '/topics/nested')).json()).toMatchObject([{ id: id + 1 }]);
    await expectOnBoth(path, (reply) => expect(reply.json().lessons).toHaveLength(1));
    await expectOnBoth(nextLesson, (reply) => expect(reply.status).toBe(200));
  });

  it('for an interactive transaction, unless it rolls back', async () => {
    const { path } = await createCourse('any', 5);
    for (const seatsLeft of [4, 3, 2, 1, 0]) {
      await warm(path);
      expect((await book(path, `student ${seatsLeft}`)).status).toBe(201);
      await expectOnBoth(path, (reply) => expect(reply.json()).toMatchObject({ seatsLeft }));
    }
    expect((await book(path, 'one too many')).status).toBe(409);
    await expectOnBoth(path, (reply) => expect(reply.json()).toMatchObject({ seatsLeft: 0 }));
  });

  it('for a cascade', async () => {
    const { path, lessonPath } = await createCourse();
    await warm(path, lessonPath);

    expect((await writer.http.send('DELETE', path)).status).toBe(200);

    await expectOnBoth(lessonPath, (reply) => expect(reply.status).toBe(404));
    await expectOnBoth(path, (reply) => expect(reply.status).toBe(404));
  });
});

it('shows plain SQL and TRUNCATE', async () => {
  const { path, lessonPath } = await createCourse();
  await warm(path, lessonPath);
  await database.query(`UPDATE "Lesson" SET title = 'Tides'`);
  await expectSoon(other, path, (reply) =>
    expect(reply.json().lessons).toMatchObject([{ title: 'Tides' }]),
  );
  await expectSoon(writer, lessonPath, (reply) => expect(reply.text).toContain('Tides'));

  await warm(path, lessonPath);
  await database.query('TRUNCATE "Course" CASCADE');
  await expectSoon(other, lessonPath, (reply) => expect(reply.status).toBe(404));
  await expectSoon(writer, path, (reply) => expect(reply.status).toBe(404));
});

it('answers a mistake in a request with a 4xx', async () => {
  const { path } = await createCourse('any', 2);
  await book(path, 'Ada');
  const replies = [
    await read(writer, '/courses/x'),
    await read(writer, '/courses/99999999999'),
    await read(writer, '/topics/%00'),
    await writer.http.send('POST', '/courses', { title: 7 }),
    await book('/courses/0', 'Ada'),
    await book(path, ' Ada '),
  ];
  expect(replies.map(({ status }) => status)).toEqual([400, 400, 400, 400, 404, 409]);
});

describe("with Prisma's own ways", () => {
  let probed;
  beforeAll(async () => {
    const env = { ...stores, REFUSING_URL: `postgres://nobody@${LOOPBACK}:${await freePort()}/x` };
    const probe = join(import.meta.dirname, 'probe.cjs');
    probed = JSON.parse(await runIn(folder, process.execPath, [probe], env));
  });

  it('a load reads nothing from before it began, though promises are lazy and queries batched', () => {
    expect(probed.batches).toMatchObject({
      lazy: ['new', 'new'],
      earlierTitles: ['new', 'new'],
      duringEarlier: ['newer', 'newer'],
    });
  });

  it("loads that are batched in their caller's transaction store nothing", () => {
    expect(probed.batches.afterRollback).toEqual(['newer', 'newer']);
  });

  it("an outage is told from the app's own errors", () => {
    expect(probed.failures).toEqual({
      refused: true,
      cut: true,
      shutdown: true,
      poolTimeout: false,
      statementTimeout: false,
      rawTimeout: false,
      transactionTimeout: false,
      noSuchRow: false,
      wrongSql: false,
      endedTransaction: false,
    });
  });
});

describeOnPgBouncer('behind PgBouncer', () => {
  it('logs in, writes and caches', async () => {
    const DATABASE_URL = (await startPgBouncer(postgres)).urlFor(database);
    const app = await CoursesApp.start(folder, { ...stores, DATABASE_URL });
    const { path } = await createCourse();

    expect((await app.http.send('POST', `${path}/bookings`, { student: 'Ada' })).status).toBe(201);
    await untilHit(app, path);
    await app.kill();
  });
});

/** After SIGTERM, PostgreSQL would wait for its clients to leave. */
function shutDown() {
  process.kill(postgres.pid, 'SIGINT');
  return postgres.exited;
}

it.each([
  ['stopped', shutDown, () => postgres.start()],
  ['frozen', () => postgres.freeze(), () => postgres.resume()],
])(
  'with PostgreSQL %s, answers reads with 503, and caches again afterwards',
  async (how, fail, mend) => {
    const { id, path } = await createCourse();
    await warm(path);
    await fail();
    try {
      for (const unknown of [`/courses/${id + 100}`, `/lessons/${id + 100}`, `/topics/${how}`]) {
        expect([unknown, (await other.http.get(unknown)).status]).toEqual([unknown, 503]);
      }
      // A copy that can no longer be checked is not served either.
      await eventually(async () => expect((await writer.http.get(path)).status).toBe(503), SOON);
    } finally {
      await mend();
    }
    await warm(path);
  },
);

it('answers a write with 503 while PostgreSQL is stopped', async () => {
  const { path } = await createCourse();
  await shutDown();
  expect((await book(path, 'Ada')).status).toBe(503);
});
