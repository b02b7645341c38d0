import { AsyncLocalStorage } from 'node:async_hooks';
import { Socket } from 'node:net';
import { Controller, Get, Injectable, Module, Param, Post } from '@nestjs/common';
import { Test } from '@nestjs/testing';
import { TypeOrmModule } from '@nestjs/typeorm';
import request from 'supertest';
import { DataSource } from 'typeorm';
import {
  BinlogModule,
  BreakwaterHealthIndicator,
  BreakwaterModule,
  BreakwaterTestingModule,
  Cacheable,
  Cached,
  CacheService,
  defineCache,
  Gate,
  InjectCache,
  keys,
  Locked,
  LockModule,
  Locks,
  LockSignal,
  TestTransactions,
  Throttle,
  ThrottleModule,
  Transactions,
  watch,
} from '../../src/lib/index.js';
import { breakwaterOn, startHostApp } from '../support/host-app.js';
import { atEndOfFile } from '../support/index.js';
import { notesStores } from '../support/notes-app.js';

const tenant = new AsyncLocalStorage();
const notes = watch('notes', { by: ['id'], recordedBy: 'app' });

@Injectable()
class NoteRows {
  loads = 0;

  async find(ids) {
    this.loads++;
    const row = (id) => ({ id, at: new Date(0), secret: 'x', tenant: tenant.getStore() });
    return new Map(ids.filter((id) => id < 100).map((id) => [id, row(id)]));
  }
}

const noteCache = defineCache({
  name: 'note',
  key: keys.integer,
  inject: [NoteRows],
  load: (ids, rows) => rows.find(ids),
  serialize: ({ secret: _secret, ...shown }) => shown,
  dependsOn: (id) => [notes.where({ id })],
});

const setCache = defineCache({
  name: 'set',
  key: keys.text,
  loadOne: async (key) => new Set([key]),
  dependsOn: () => [],
});

@Module({ providers: [NoteRows], exports: [NoteRows] })
class RowsModule {}

const namedCache = {
  name: 'named',
  imports: [RowsModule],
  inject: [NoteRows],
  useFactory: (rows) => ({
    load: (ids) => rows.find(ids),
    parseKey: (raw) => String(Number(raw)),
  }),
};

@Injectable()
class Reader {
  constructor(
    readonly caches: CacheService,
    readonly transactions: Transactions,
    @InjectCache('named') readonly named,
    @InjectCache('note') readonly note,
  ) {}
}

@Controller('notes')
class NotesController {
  calls = 0;

  @Get(':id')
  @Cached(noteCache)
  @Throttle('read')
  find(@Param('id') id) {
    return { id, call: ++this.calls };
  }

  @Post(':id')
  @Locked('note')
  touch(@LockSignal() signal) {
    return { aborted: signal.aborted };
  }
}

@Module({
  imports: [
    BreakwaterModule.forFeature([notes, noteCache, setCache]),
    BreakwaterModule.forFeature(namedCache),
  ],
  controllers: [NotesController],
  providers: [Reader],
})
class NotesModule {}

const needsProduction = () => {
  throw new Error('This factory needs the production environment.');
};

@Module({
  imports: [
    BreakwaterModule.forRootAsync({ inject: [DataSource], useFactory: needsProduction }),
    LockModule.forRoot({ locks: { note: {} } }),
    ThrottleModule.forRootAsync({ useFactory: needsProduction }),
    BinlogModule.forRoot({ tables: [{ table: 'notes', cache: 'named' }] }),
    NotesModule,
  ],
})
class AppModule {}

const testOf = (...imports) => Test.createTestingModule({ imports });
const overridden = (...imports) => BreakwaterTestingModule.override(testOf(...imports));

const BUILDERS = {
  'the testing module alone': () =>
    Test.createTestingModule({
      imports: [
        BreakwaterTestingModule,
        BreakwaterTestingModule.forFeature([notes, noteCache]),
        BreakwaterTestingModule.forFeature(namedCache),
      ],
      controllers: [NotesController],
      providers: [Reader],
    }),
  'a feature module': () => overridden(NotesModule),
  'the app module': () => overridden(AppModule),
  'the app module beside the testing module': () => overridden(BreakwaterTestingModule, AppModule),
};

/** What a caller can see of each kind of read. */
async function readsOf({ caches, named }) {
  const answer = await named.get('007');
  return {
    one: await tenant.run('acme', () => caches.get(noteCache, 1)),
    many: await caches.getMany(noteCache, [2, 100]),
    malformed: await caches.get(noteCache, 'abc').catch((error) => error.getStatus()),
    notCacheable: await caches.get(setCache, 'a'),
    oneOff: await caches.getOrLoad({ name: 'date', dependsOn: () => [] }, async () => new Date(0)),
    named: [answer.etag, named.decode(answer), (await named.get('100')).kind],
  };
}

let stores, inProduction;
beforeAll(async () => {
  stores = await notesStores();
  const { redis, dataSource } = stores;
  const { app, close } = await startHostApp({
    imports: [
      breakwaterOn(redis, { dataSource }),
      LockModule.forRoot({ locks: { note: {} } }),
      ThrottleModule.forRoot({ policies: { read: { limit: 1, windowMs: 60_000 } } }),
      NotesModule,
    ],
  });
  inProduction = await readsOf(app.get(Reader));
  await close();
});

afterEach(() => jest.restoreAllMocks());

describe.each(Object.entries(BUILDERS))('a test of %s', (_name, builder) => {
  it('reads what production reads, with no init()', async () => {
    const reads = await readsOf((await builder().compile()).get(Reader));

    expect(reads).toEqual(inProduction);
    expect(reads.one).toEqual({ id: 1, at: '1970-01-01T00:00:00.000Z' });
  });

  it('runs the loader on every read, with the providers of the test', async () => {
    const rows = new NoteRows();
    const module = await builder().overrideProvider(NoteRows).useValue(rows).compile();
    const { caches, note } = module.get(Reader);

    await caches.get(noteCache, 1);
    await caches.get(noteCache, 1);
    await note.get('1');
    expect(rows.loads).toBe(3);
  });

  it('shows what a provider invalidated, in the spelling of the cache', async () => {
    const module = await builder().compile();

    await module.get(Reader).transactions.run(async (tx) => tx.invalidate('named', '007'));
    expect(module.get(TestTransactions).invalidated).toEqual([{ cache: 'named', keys: ['7'] }]);
  });

  it('boots, locks and closes with no connection', async () => {
    const connect = jest.spyOn(Socket.prototype, 'connect');
    const module = await (await builder().compile()).init();

    expect(await module.get(Locks).withLock('any', '1', () => 'done')).toBe('done');
    expect(await module.get(Gate).run(async () => 'read')).toBe('read');
    expect(module.get(BreakwaterHealthIndicator).traffic()).toEqual({ traffic: { status: 'up' } });
    await module.close();
    expect(connect).not.toHaveBeenCalled();
  });

  it('calls the handlers of cached, throttled and locked routes', async () => {
    const app = (await builder().compile()).createNestApplication();
    atEndOfFile(() => app.close());
    const http = request(await app.listen(0, '127.0.0.1'));

    await http.get('/notes/1').expect(200, { id: '1', call: 1 });
    await http.get('/notes/1').expect(200, { id: '1', call: 2 });
    await http.post('/notes/1').expect(201, { aborted: false });
  });
});

describe('BreakwaterTestingModule', () => {
  /** A new class each time, since the warning is logged once for each method. */
  async function warningsOfCalls(name, imports) {
    class Counter {
      calls = 0;
      async [name]() {
        return ++this.calls;
      }
    }
    const descriptor = Object.getOwnPropertyDescriptor(Counter.prototype, name);
    Cacheable({ dependsOn: () => [] })(Counter.prototype, name, descriptor);
    Object.defineProperty(Counter.prototype, name, descriptor);
    const logger = { log() {}, error() {}, warn: jest.fn() };
    const providers = [Counter];
    const module = await Test.createTestingModule({ imports, providers })
      .setLogger(logger)
      .compile();

    const counter = module.get(Counter);
    expect([await counter[name](), await counter[name]()]).toEqual([1, 2]);
    return logger.warn.mock.calls.map(([message]) => message);
  }

  it('calls a @Cacheable method each time, without the warning', async () => {
    expect(await warningsOfCalls('bare', [])).toEqual([expect.stringContaining('not cached')]);
    expect(await warningsOfCalls('tested', [BreakwaterTestingModule])).toEqual([]);
  });

  it('names the provider that a loader lacks', async () => {
    const caches = (await testOf(BreakwaterTestingModule).compile()).get(CacheService);

    await expect(caches.get(noteCache, 1)).rejects.toThrow(
      'The cache "note" injects NoteRows, which no module provides.',
    );
  });

  it.each([
    ['forRoot', () => breakwaterOn(stores.redis)],
    ['forFeature', () => BreakwaterModule.forFeature([notes])],
  ])('names the fix if the test also has the real %s', async (_name, real) => {
    await expect(testOf(BreakwaterTestingModule, real()).compile()).rejects.toThrow(
      'BreakwaterTestingModule.override',
    );
  });

  it('works beside a DataSource that the test has replaced', async () => {
    const typeOrm = TypeOrmModule.forRoot({ type: 'mysql', url: stores.database.url });
    const module = await overridden(typeOrm, AppModule)
      .overrideProvider(DataSource)
      .useValue({})
      .compile();

    expect(await module.get(CacheService).get(noteCache, 1)).toMatchObject({ id: 1 });
  });
});

describe('TestTransactions', () => {
  let transactions;
  beforeEach(async () => {
    transactions = (await testOf(BreakwaterTestingModule).compile()).get(TestTransactions);
  });

  it('gives the work the manager of the test, or the one passed to within', async () => {
    const [given, own] = [{}, {}];
    transactions.useManager(given);

    expect(await transactions.run(async (tx) => tx.manager)).toBe(given);
    expect(await transactions.within(own, (tx) => tx.manager)).toBe(own);
  });

  it('names the fix if the work uses a manager that was not given', async () => {
    await expect(transactions.run((tx) => tx.manager.save({}))).rejects.toThrow('useManager');
  });

  it('lists the rows that were recorded', async () => {
    await transactions.within({}, (tx) => {
      tx.inserted(notes, { id: 1 });
      tx.updated(notes, { id: 1 }, { id: 2 });
      tx.deleted(notes, { id: 2 });
      tx.changedAll(notes);
    });

    expect(transactions.recorded).toEqual([
      { table: notes, after: { id: 1 } },
      { table: notes, before: { id: 1 }, after: { id: 2 } },
      { table: notes, before: { id: 2 } },
      { table: notes },
    ]);
  });

  it('forgets what was named by work that threw, nested or not', async () => {
    const write = (id, then = async () => undefined) =>
      transactions.run(async (tx) => {
        tx.invalidate(noteCache, id);
        tx.deleted(notes, { id });
        await then();
      });
    const fail = () => Promise.reject(new Error('No'));

    await write(1, () => write(2, fail).catch(() => undefined));
    await expect(write(3, () => write(4).then(fail))).rejects.toThrow('No');

    expect(transactions.invalidated).toEqual([{ cache: 'note', keys: ['1'] }]);
    expect(transactions.recorded).toEqual([{ table: notes, before: { id: 1 } }]);
  });
});
