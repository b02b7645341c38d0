// A Nest app whose cached methods read through the ORM that STORE names. A request names an action,
// and gives its arguments in the query. The file is plain JavaScript, so it applies decorators by hand.
import 'reflect-metadata';
import { AsyncLocalStorage } from 'node:async_hooks';
import { All, Controller, Module, Req } from '@nestjs/common';
import { NestFactory } from '@nestjs/core';
import {
  BreakwaterModule,
  Cacheable,
  CacheService,
  Heartbeat,
  watch,
} from 'nestjs-breakwater-core';

const { STORE, DIALECT, DATABASE_URL, REPLICA_URL, REDIS_URL, PORT } = process.env;
const { open } = await import(`./stores/${STORE}.js`);
const store = await open({ dialect: DIALECT, url: DATABASE_URL, replicaUrl: REPLICA_URL });

const notes = watch('notes', { by: ['id'] });
const authors = watch('authors', { by: ['id'] });
const onNote = ([id]) => [notes.where({ id })];

class Notes {}
let runs = 0;

/** Each answer says which run of the method made it. So two answers from one run show a hit. */
function addMethod(name, read, decorator) {
  const value = async (...args) => ({ text: await read(...args), run: ++runs });
  const descriptor = { value, writable: true, configurable: true };
  decorator(Notes.prototype, name, descriptor);
  Object.defineProperty(Notes.prototype, name, descriptor);
}

function cache(name, read, dependsOn = onNote) {
  // A strong read would see every write anyway. Bounded reads rely on what Breakwater hears.
  const cacheable = Cacheable({
    dependsOn,
    key: (id) => id,
    consistency: 'bounded',
  });
  addMethod(name, read, cacheable);
}

/** The database refuses this query if two notes have the same text. */
async function unlessTextIsShared(id) {
  const text = await store.find(id);
  const sql = `SELECT id FROM notes WHERE id = (SELECT id FROM notes WHERE text = '${text}')`;
  return store.query(sql).then(
    () => text,
    () => 'failed',
  );
}

cache('find', store.find);
cache('findUntilExpiry', store.find, () => []);
cache('findOnReplica', store.findOnReplica);
cache('unlessTextIsShared', unlessTextIsShared);
for (const [name, read] of Object.entries(store.reads ?? {})) {
  cache(name, read);
  addMethod(`bare_${name}`, read, Cacheable());
}

/** Its caller has read the note. It sends a statement too, so it does not look like a memo. */
async function withRow(note) {
  await store.query(`SELECT text FROM authors WHERE id = ${note.id}`);
  return note.text;
}
addMethod('withRow', withRow, Cacheable());
addMethod('withRowById', withRow, Cacheable({ key: (note) => note.id }));

/** The same reads of a blog in each ORM, as `join_toOne` or the like: the ORM's style, and the read. */
const blogReads = new Map();
for (const [style, reads] of Object.entries(store.blog)) {
  for (const [name, read] of Object.entries(reads)) {
    const asPlainData = async (key) => JSON.parse(JSON.stringify(await read(key)));
    blogReads.set(`${style}_${name}`, asPlainData);
    addMethod(`${style}_${name}`, asPlainData, Cacheable());
  }
}

const outsideRequests = AsyncLocalStorage.snapshot();
const inContext = store.inContext ?? ((work) => work());
let commit, earlierRow;

const actions = {
  read: ({ method, id }) => cached[method](id),
  /** A strong read waits until this instance has heard of every committed write. */
  catchUp: () =>
    app
      .get(CacheService)
      .getOrLoad(
        { name: 'nothing', key: 0, dependsOn: () => [], consistency: 'strong' },
        async () => 0,
      ),
  /** Gives the status that a read fails with, and how long after a heartbeat had failed. */
  async failToRead({ id }) {
    const failedBeats = () => app.get(Heartbeat).state.beats.failed;
    const before = failedBeats();
    let noticedAt;
    const watching = setInterval(() => failedBeats() > before && (noticedAt ??= Date.now()), 10);
    const { status } = await cached.find(id).catch((error) => error);
    clearInterval(watching);
    return { status, afterMs: Date.now() - (noticedAt ?? Date.now()) };
  },
  readAtOnce: ({ method, ids }) => Promise.all(ids.map((id) => cached[method](id))),
  readTogether: ({ calls }) => Promise.all(calls.map(([method, id]) => cached[method](id))),
  explain: () => app.get(CacheService).explain(),

  /** Runs each read that `keys` has a key for, in each style, as if in a request of its own. */
  async readBlog({ keys, uncached }) {
    const answers = {};
    for (const [method, read] of blogReads) {
      const key = keys[method.split('_')[1]];
      if (key === undefined) continue;
      answers[method] = await inContext(async () =>
        uncached ? { text: await read(key) } : cached[method](key),
      );
    }
    return answers;
  },

  keepRow: async ({ id }) => void (earlierRow = await store.row(id)),
  passEarlierRow: ({ method }) => cached[method](earlierRow),
  passFreshRow: async ({ method, id }) => cached[method](await store.row(id)),

  write: ({ id, text }) => store.write(id, text),
  writeInTransaction: ({ id, text }) => store.transaction((tx) => store.write(id, text, tx)),

  async writeReadAndRollBack({ method, id, text }) {
    const undo = new Error('Roll back');
    let answer;
    const work = async (tx) => {
      await store.write(id, text, tx);
      answer = await cached[method](id, tx);
      throw undo;
    };
    await store.transaction(work).catch((error) => error === undo || Promise.reject(error));
    return answer;
  },

  /** Answers when the row is written. The transaction stays open until `commit`. */
  writeAndWait: ({ id, text }) =>
    new Promise((written, failed) => {
      const ended = store.transaction(async (tx) => {
        await store.write(id, text, tx);
        await new Promise((resume) => {
          commit = () => (resume(), ended);
          written();
        });
      });
      ended.catch(failed);
    }),
  commit: () => commit(),
};

class Actions {
  async act({ params, query }) {
    const { asJob, ...given } = JSON.parse(query.with);
    const action = actions[params.action] ?? store.actions[params.action];
    const act = () => action(given, cached);
    return { result: await (asJob ? outsideRequests(inContext, act) : inContext(act)) };
  }
}
Req()(Actions.prototype, 'act', 0);
All(':action')(Actions.prototype, 'act', { value: Reflect.get(Actions.prototype, 'act') });
Controller()(Actions);

class AppModule {}
Module({
  imports: [
    BreakwaterModule.forRoot({
      ...store.forRoot,
      redis: { url: REDIS_URL },
      keyPrefix: `app${PORT}`,
    }),
    BreakwaterModule.forFeature([notes, authors]),
    ...(store.imports ?? []),
  ],
  controllers: [Actions],
  providers: [Notes],
})(AppModule);

const app = await NestFactory.create(AppModule);
const cached = app.get(Notes);
await store.setUp?.(app);
await app.listen(Number(PORT), '127.0.0.1');
console.log('The app is listening');
