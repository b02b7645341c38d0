import { eventually, freshRedis } from '../../support/index.js';
import { mysqlServers, postgresServers, type Servers } from './databases.js';
import { installedApp, OrmApp } from './orm-app.js';
import { recipeCases } from './recipes.js';
import { relationCases } from './relations.js';
import { unheardCases } from './unheard.js';

const DIALECTS = ['mysql', 'postgres'];
const ORMS = ['typeorm', 'prisma', 'drizzle', 'kysely', 'mikro-orm', 'sequelize'];

let folder: string, redisUrl: string, servers: Record<string, Servers>;
/** The app of the block that is running. */
let app: OrmApp;

beforeAll(async () => {
  let mysql, postgres;
  [folder, mysql, postgres, { url: redisUrl }] = await Promise.all([
    installedApp(),
    mysqlServers(),
    postgresServers(),
    freshRedis(),
  ]);
  servers = { mysql, postgres };
}, 600_000);

/** What only one of the app's stores has to show. */
const OWN_CASES = {
  typeorm: ormCacheCases,
  prisma: prismaCases,
  drizzle: ormCacheCases,
  'mikro-orm': mikroOrmCases,
  observed: observedCases,
};

describe.each([
  ...ORMS.flatMap((orm) => DIALECTS.map((dialect) => [orm, dialect])),
  ['observed', 'mysql'],
])('%s on %s', (store, dialect) => {
  beforeAll(async () => {
    const env = { STORE: store, DIALECT: dialect, REDIS_URL: redisUrl };
    app = await OrmApp.start(folder, await servers[dialect].replicated(), env);
  });
  afterAll(() => app?.kill());

  it('answers a repeated read from the cache, until another program writes', async () => {
    const id = await app.freshNote();
    expect((await app.warm(id)).text).toBe('old');
    // This load may have opened the ORM's first connection. What that took is no part of its value.
    expect(app.logs).not.toMatch(/A value of .* is not cached/);
    await app.change('notes', id, 'new');
    await app.settle();
    expect((await app.read(id)).text).toBe('new');
  });

  it('stores each of more loads than the pool has connections', async () => {
    // A busy machine can cost any one read its hit. So we try again, with keys that are cold again.
    await eventually(async () => {
      const given = { method: 'find', ids: await app.freshNotes(30) };
      const first = await app.ask('GET', 'readAtOnce', given);
      expect(await app.ask('GET', 'readAtOnce', given)).toEqual(first);
    });
  });

  it.each(['write', 'writeInTransaction'])('sees its own %s at once', async (action) => {
    const id = await app.freshNote();
    await app.warm(id);
    for (let count = 0; count < 15; count++) {
      await app.ask('POST', action, { id, text: `text ${count}` });
      expect((await app.read(id)).text).toBe(`text ${count}`);
    }
  });

  it('never stores a row that is rolled back', async () => {
    const id = await app.freshNote();
    for (const method of ['find', 'findUntilExpiry']) {
      const given = { method, id, text: 'rolled back' };
      expect((await app.ask('POST', 'writeReadAndRollBack', given)).text).toBe('rolled back');
      expect([method, (await app.read(id, method)).text]).toEqual([method, 'old']);
    }
  });

  it('shows a transaction its own write, although a hit was there', async () => {
    const id = await app.freshNote();
    for (const [verb, asJob] of [['POST'], ['GET'], ['POST', true]] as const) {
      await app.warm(id);
      const given = { method: 'find', id, text: 'rolled back', asJob };
      const { text } = await app.ask(verb, 'writeReadAndRollBack', given);
      expect({ verb, asJob, text }).toEqual({ verb, asJob, text: 'rolled back' });
      expect((await app.read(id)).text).toBe('old');
    }
  });

  it("keeps a GET's hits while another request's transaction is open", async () => {
    const id = await app.freshNote();
    await app.ask('POST', 'writeAndWait', { id, text: 'new' });
    const hit = await app.warm(id).finally(() => app.ask('POST', 'commit'));
    expect(hit.text).toBe('old');
    expect((await app.read(id)).text).toBe('new');
  });

  it('does not store what a method made of a failed query', async () => {
    const [alone, ...twins] = await app.freshNotes(3);
    await app.change('notes', alone, 'unlike the others');
    expect((await app.warm(alone, 'unlessTextIsShared')).text).toBe('unlike the others');
    expect((await expectNoHit(twins[0], 'unlessTextIsShared')).text).toBe('failed');
  });

  it('does not store what a lagging replica gave', async () => {
    const id = await app.freshNote();
    const catchUp = await app.database.writeAhead(`UPDATE notes SET text = 'new' WHERE id = ${id}`);
    expect((await app.warm(id)).text).toBe('new');
    expect((await expectNoHit(id, 'findOnReplica')).text).toBe('old');
    await catchUp();
    expect((await app.read(id, 'findOnReplica')).text).toBe('new');
  });

  OWN_CASES[store]?.();

  if (ORMS.includes(store)) {
    describe('with a bare decorator', () => {
      relationCases(() => app);
      unheardCases(() => app, store);
    });
  }

  it.each([
    ['frozen', () => app.proxy.silence()],
    ['gone', () => app.proxy.cut()],
  ])('ends a call while the database is %s, and recovers by itself', async (_, fail) => {
    const [known, id] = await app.freshNotes(2);
    await app.warm(known);

    fail();
    const failure = await app.ask('GET', 'failToRead', { id }).finally(() => app.proxy.restore());

    expect(failure.status).toBe(503);
    // It takes 800 ms. The rest is for a busy machine.
    expect(failure.afterMs).toBeLessThan(2000);
    await eventually(async () => expect((await app.warm(id)).text).toBe('old'));
  });
});

describe.each(DIALECTS)('the recipes on %s', (dialect) => {
  recipeCases(dialect, () => ({ folder, servers: servers[dialect] }));
});

/** Gives the first of three answers. */
async function expectNoHit(id: number, method: string) {
  const answers = [];
  for (let count = 0; count < 3; count++) answers.push(await app.read(id, method));
  expect(new Set(answers.map(({ run }) => run)).size).toBe(3);
  return answers[0];
}

function prismaCases(): void {
  /** `dependsOn` does not name the authors, so each load must be seen to read them. */
  async function expectAuthorsToStayCurrent(method: string, ids: number[]) {
    for (const id of ids) await app.change('authors', id, 'new');
    await app.settle();
    for (const id of ids) expect((await app.read(id, method)).text).toEqual(['old', 'new']);
  }

  const expectLoadsOfOneTickApart = async () => {
    const ids = await eventually(async () => {
      const given = { method: 'withAuthor', ids: await app.freshNotes(3) };
      const first = await app.ask('GET', 'readAtOnce', given);
      expect(await app.ask('GET', 'readAtOnce', given)).toEqual(first);
      return given.ids;
    });
    await expectAuthorsToStayCurrent('withAuthor', ids);
  };

  it('hears each of the loads that ask in one tick, and stores them', () =>
    expectLoadsOfOneTickApart());

  it('stores none of the loads that an extension brings into one tick', async () => {
    const given = { method: 'withAuthorAfterWaiting', ids: await app.freshNotes(3) };
    await app.ask('GET', 'readAtOnce', given);
    await expectAuthorsToStayCurrent(given.method, given.ids);
    expect(app.logs).toContain('In each query extension');
  });

  it('caches what $transaction([...]) read', async () => {
    const id = await app.freshNote();
    expect((await app.warm(id, 'inBatchTransaction')).text).toEqual(['old', 'old']);
    await expectAuthorsToStayCurrent('inBatchTransaction', [id]);
  });

  it("works together with Prisma's own tracing", async () => {
    await app.ask('POST', 'startTracing');
    await expectLoadsOfOneTickApart();
    expect(await app.ask('GET', 'spans')).toContain('prisma prisma:client:operation');
  });
}

function ormCacheCases(): void {
  it("passes by the ORM's own cache in a load, and only there", async () => {
    const id = await app.freshNote();
    await app.ask('GET', 'findInOrmCache', { id });
    await app.change('notes', id, 'new');
    expect((await app.warm(id, 'findBothWays')).text).toEqual(['new', 'new']);
    expect(await app.ask('GET', 'findInOrmCache', { id })).toBe('old');
  });
}

function mikroOrmCases(): void {
  ormCacheCases();

  it('does not store an entity that the identity map had before the load', async () => {
    const id = await app.freshNote();
    const given = { method: 'withAuthor', id };
    const { text } = await app.ask('GET', 'readAfterUnsavedChange', given);
    expect(text).toEqual(['unsaved', 'old']);
    expect((await app.read(id, 'withAuthor')).text).toEqual(['old', 'old']);
    expect(app.logs).toContain('`disableIdentityMap: true`');
  });

  it('stores the value once the method does what the log says', async () => {
    const given = { method: 'withAuthorApart', id: await app.freshNote() };
    await eventually(async () => {
      const first = await app.ask('GET', 'readAfterUnsavedChange', given);
      expect(await app.ask('GET', 'readAfterUnsavedChange', given)).toEqual(first);
    });
  });

  it('stores a value whose load meets its own entities again', async () => {
    expect((await app.warm(await app.freshNote(), 'withRelations')).text).toEqual(['old', 'old']);
  });

  it('saves a change to an entity that a cached method returned', async () => {
    const id = await app.freshNote();
    await app.read(id, 'entity');
    await app.ask('POST', 'changeAndFlush', { id, text: 'new' });
    expect(await app.database.query(`SELECT text FROM notes WHERE id = ${id}`)).toEqual([
      { text: 'new' },
    ]);
  });

  it("gives no caller an answer that was made with another's filters", async () => {
    const id = await app.freshNote();
    const readAs = async (author) => (await app.ask('GET', 'readWithFilter', { id, author })).text;
    expect([await readAs(id), await readAs(0)]).toEqual(['old', null]);
    expect((await app.warm(id, 'ifVisible')).text).toBe('old');
    expect(await readAs(0)).toBeNull();
    expect(app.logs).toContain('a `tenant` function');
  });

  it.each([false, true])(
    'gives no hit to a caller with a schema of its own (forked: %s)',
    async (inFork) => {
      const id = await app.freshNote();
      const { run } = await app.warm(id, 'ifVisible');
      const { url } = app.database;
      const schema = url.startsWith('postgres') ? 'public' : new URL(url).pathname.slice(1);
      const answer = await app.ask('GET', 'readWithSchema', { id, schema, inFork });
      expect([answer.text, answer.run === run]).toEqual(['old', false]);
    },
  );
}

function observedCases(): void {
  it('has traced and logged the reads that it cached', async () => {
    expect(await app.ask('GET', 'spans')).toEqual(
      expect.arrayContaining([
        'app find',
        expect.stringContaining('instrumentation-http'),
        expect.stringContaining('instrumentation-mysql2'),
      ]),
    );
    expect(app.logs).toMatch(/"req":\{"id".*Reading note/);
  });
}
