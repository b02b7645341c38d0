import { Controller, Get } from '@nestjs/common';
import { BreakwaterModule, Cached, defineCache, Gate, keys } from '../../src/lib/index.js';
import { Clock } from '../../src/lib/support/clock.js';
import { detailOf, startApp } from '../support/app.js';
import { breakwaterOn, startHostApp } from '../support/host-app.js';
import { eventually, freshRedis, STRONG_READ, tally, waitFor } from '../support/index.js';
import { startLoneApp } from './lone-app.js';
import { notesStores } from '../support/notes-app.js';

// Writes stay in the outbox, and nothing but a strong read has to see them.
const SLOW_LOG = { stalenessBoundMs: 600_000, secondDeleteDelayMs: 60_000 };

describe('a strong read in the library', () => {
  let stores, writer, reader;

  beforeAll(async () => {
    stores = await notesStores();
    [writer, reader] = [await startLoneApp(stores, SLOW_LOG), await startLoneApp(stores, SLOW_LOG)];
  });

  it('sees a write on another instance at once, and is then answered from memory', async () => {
    await reader.hold(1);
    await writer.write(1, 'new');

    expect(await reader.ask(1)).toEqual({ text: 'old', source: 'local' });
    expect(await reader.ask(1, STRONG_READ)).toEqual({ text: 'new', source: 'origin' });
    expect(await reader.ask(1, STRONG_READ)).toEqual({ text: 'new', source: 'local' });
  });

  it('finds a row that the filter and an absent marker would hide', async () => {
    let created = 5000;
    await waitFor(async () => (await reader.ask(++created)).source === 'bloom');
    await stores.database.query('DELETE FROM notes WHERE id = 2');
    await eventually(async () => expect((await reader.ask(2)).source).toBe('absent'));
    await Promise.all([writer.write(2, 'again'), writer.write(created, 'created')]);

    const answers = await reader.cache.getMany(['2', String(created)], STRONG_READ);

    expect(answers.map(({ kind }) => kind)).toEqual(['found', 'found']);
  });

  it('does not wait for an older load that is in flight, which keeps nothing over it', async () => {
    const load = reader.holdNextLoad();
    const older = reader.ask(3).catch(() => undefined);
    await load.reached;
    await writer.write(3, 'new');

    expect((await reader.ask(3, STRONG_READ)).text).toBe('new');
    load.release();
    await older;
    expect((await reader.ask(3, STRONG_READ)).text).toBe('new');
  });

  it('does not share a heartbeat that began before it arrived', async () => {
    await reader.hold(4);
    const beat = reader.proxy.holdReply(/FROM breakwater_epoch/);
    await beat.reached;
    await writer.write(4, 'new');

    const read = reader.ask(4, STRONG_READ);
    beat.release();

    expect((await read).text).toBe('new');
  });

  it('shares one heartbeat, through the gate, with the reads that arrive with it', async () => {
    // A filter would send queries of its own through the gate.
    const app = await startLoneApp(stores, { ...SLOW_LOG, disable: ['hotKeys', 'bloomFilter'] });
    await app.hold(5);
    const counts = () => [app.app.get(Gate).stats().queries, app.cache.stats().strongReads];
    const before = counts();

    const answers = await Promise.all(Array.from({ length: 50 }, () => app.ask(5, STRONG_READ)));

    expect(tally(answers.map(({ source }) => source))).toEqual({ local: 50 });
    expect(counts()).toEqual([before[0] + 1, before[1] + 50]);
  });

  it('waits for the reload of an expired entry, which other reads get marked', async () => {
    const app = await startLoneApp(stores, { ...SLOW_LOG, cache: { ttlMs: 10_000 } });
    await app.hold(6, 7);
    app.app.get(Clock).now = () => performance.now() + 20_000;
    for (const key of await app.redis.client.keys('*entry*')) {
      await app.redis.client.pexpire(key, 100_000);
    }

    expect((await app.ask(6)).source).toBe('stale');
    expect((await app.ask(7, STRONG_READ)).source).toBe('origin');
  });

  it('is asked for by a cache or a route, and a call can ask for less', async () => {
    const strongCache = await startLoneApp(stores, { ...SLOW_LOG, cache: STRONG_READ });
    const note = defineCache({
      name: 'note',
      key: keys.integer,
      loadOne: async (id) =>
        (await stores.dataSource.query('SELECT text FROM notes WHERE id = ?', [id]))[0],
      dependsOn: () => [],
    });
    @Controller()
    class StrongController {
      @Get(':id')
      @Cached(note, STRONG_READ)
      find() {}
    }
    const strongRoute = await startHostApp({
      imports: [
        breakwaterOn(await freshRedis(), { dataSource: stores.dataSource, ...SLOW_LOG }),
        BreakwaterModule.forFeature([note]),
      ],
      controllers: [StrongController],
    });
    await strongCache.hold(8);
    await waitFor(async () => (await strongRoute.http.get('/8')).detail === 'local');

    await writer.write(8, 'new');

    expect((await strongCache.ask(8, { consistency: 'bounded' })).text).toBe('old');
    expect((await strongCache.read(8)).json().text).toBe('new');
    expect((await strongRoute.http.get('/8')).json().text).toBe('new');
  });

  it('refuses a consistency that it does not know', async () => {
    const misspelt = { consistency: 'stong' };
    const message = /consistency must be (one of )?bounded(,| or) strong/;

    await expect(reader.ask(1, misspelt)).rejects.toThrow(message);
    expect(() => Cached('note', misspelt)).toThrow(message);
    await expect(startLoneApp(stores, { cache: misspelt })).rejects.toThrow(message);
  });

  it('is loaded, and opens no breaker, when only the heartbeat fails', async () => {
    await stores.database.query('RENAME TABLE breakwater_log TO away');
    try {
      for (let id = 20; id < 30; id++) {
        expect(await reader.ask(id, STRONG_READ)).toEqual({ text: 'old', source: 'origin' });
      }
    } finally {
      await stores.database.query('RENAME TABLE away TO breakwater_log');
    }
  });

  it('is marked, or a 503, when the database cannot be asked', async () => {
    await reader.hold(9);
    reader.proxy.cut();

    expect(await reader.ask(9, STRONG_READ)).toEqual({ text: 'old', source: 'stale' });
    await expect(reader.ask(10, STRONG_READ)).rejects.toMatchObject({ status: 503 });
    expect((await reader.ask(9)).source).toBe('local');
    reader.proxy.restore();
  });
});

describe.each(['off', 'on'])('a strong read of a product, with FAST_PATH=%s', (FAST_PATH) => {
  const env = { FAST_PATH, STALENESS_BOUND_MS: '600000', SECOND_DELETE_DELAY_MS: '60000' };
  let writer, other;
  let lastId = 0;

  /** Renames a product that the instance holds, and gives its id. */
  async function renameBehind({ reader }) {
    const id = ++lastId;
    await waitFor(async () => detailOf(await reader.get(`/products/${id}`)) === 'local');
    await writer.writer.patch(`/products/${id}`).send({ name: 'New' }).expect(200);
    return id;
  }

  beforeAll(async () => {
    writer = await startApp({ env });
    other = await startApp({ env, database: writer.database });
  });

  it.each([
    ['no-cache', true],
    ['max-age=0', true],
    ['No-Cache', true],
    ['no-store,  max-age="0" , no-transform', true],
    ['max-age=05', false],
    ['no-store', false],
    ['x-no-cache', false],
  ])('Cache-Control: %s is strong: %s', async (header, isStrong) => {
    const id = await renameBehind(other);

    const { body } = await other.reader.get(`/products/${id}`).set('cache-control', header);

    expect(body.name === 'New').toBe(isStrong);
  });

  it('works for a batch', async () => {
    const id = await renameBehind(other);

    const { body } = await other.reader.get(`/products?ids=${id}`).set('cache-control', 'no-cache');

    expect(body.items[0].name).toBe('New');
  });

  it('is every read under CACHE_CONSISTENCY=strong', async () => {
    const { database } = writer;
    const strong = await startApp({ database, env: { ...env, CACHE_CONSISTENCY: ' Strong ' } });
    const [one, inBatch] = [await renameBehind(strong), await renameBehind(strong)];

    expect((await strong.reader.get(`/products/${one}`)).body.name).toBe('New');
    expect((await strong.reader.get(`/products?ids=${inBatch}`)).body.items[0].name).toBe('New');
  });
});
