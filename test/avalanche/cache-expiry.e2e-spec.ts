import { eventually, waitFor } from '../support/index.js';
import { lostConnection } from '../support/host-database.js';
import { noteKey, notesStores, startNotesApp } from '../support/notes-app.js';

const stalenessBoundMs = 60_000;
const GRACE_MS = 600_000;
const ids = (from, count) => Array.from({ length: count }, (_, index) => String(from + index));

describe('lifetimes and limits of cached copies', () => {
  let stores, redis;

  const start = (cache, options) => startNotesApp(stores, { stalenessBoundMs, cache, ...options });
  /** Leaves an entry with this much freshness, and the row changed behind its back. */
  const age = async (app, id, freshMs) => {
    await app.read(id);
    await stores.database.query("UPDATE notes SET text = 'new' WHERE id = ?", [id]);
    await redis.pexpire(noteKey('entry', id), GRACE_MS + freshMs);
    app.cache.forget([String(id)]);
  };

  beforeAll(async () => {
    stores = await notesStores();
    redis = stores.redis.client;
  });

  it('with logical expiry, serves the old value marked while one refresh runs', async () => {
    const app = await start({ strategy: 'logical-expiry' });
    await age(app, 1, -1000);
    const refresh = app.holdNextLoad();

    const replies = await Promise.all([app.read(1), app.read(1), app.read(1)]);
    await refresh.reached;
    refresh.release();

    for (const reply of replies) {
      expect(reply.json().text).toBe('old');
      expect(reply.headers['cache-status']).toMatch(/ttl=-\d+; detail=stale; reason=expired$/);
    }
    await eventually(async () => expect((await app.read(1)).json().text).toBe('new'));
    expect(app.probe.loads).toHaveLength(2);
  });

  it('with a mutex, makes readers wait for the new value', async () => {
    const app = await start({ strategy: 'mutex' });
    await age(app, 2, -1000);

    expect(await app.read(2)).toMatchObject({ detail: 'origin', text: '{"id":2,"text":"new"}' });
  });

  it('falls back on an expired value, but never on an invalidated one', async () => {
    const app = await start({ strategy: 'mutex' });
    await age(app, 3, -1000);
    app.probe.afterQuery = lostConnection;

    expect((await app.read(3)).headers['cache-status']).toMatch(/stale; reason=origin-failed$/);
    await app.write(3, 'newer');
    expect((await app.read(3)).status).toBe(503);
  });

  it('does not start a lifetime again when a copy moves into the local cache', async () => {
    const app = await start({ strategy: 'mutex', localTtlMs: 300_000 });
    await age(app, 4, 1000);

    await eventually(async () => expect((await app.read(4)).json().text).toBe('new'));
  });

  it('spreads the expiry of entries that were loaded together, by one query', async () => {
    const app = await start({ ttlMs: 100_000, ttlJitterMs: 100_000, graceMs: 0 });
    await app.cache.getMany(ids(100, 100));

    expect(app.probe.loads).toMatchObject([{ keys: ids(100, 100) }]);
    const ttls = await Promise.all(ids(100, 100).map((id) => redis.pttl(noteKey('entry', id))));
    expect(Math.max(...ttls)).toBeLessThanOrEqual(200_000);
    expect(Math.max(...ttls) - Math.min(...ttls)).toBeGreaterThan(50_000);
  });

  it('never adds a key to a query that was already sent', async () => {
    const app = await start({});
    const first = app.holdNextLoad();
    const firstRead = app.cache.get('300');
    await first.reached;

    await app.cache.get('301');
    first.release();
    await firstRead;
    expect(app.probe.loads.map(({ keys }) => keys)).toEqual([['300'], ['301']]);
  });

  it('writes nothing, here or in Redis, for keys that the filter rules out', async () => {
    const app = await start({});
    await waitFor(() => app.cache.stats().filter.status);

    const answers = await app.cache.getMany(ids(10_000, 200));
    expect(new Set(answers.map(({ source }) => source))).toEqual(new Set(['bloom']));
    expect(await redis.keys('*{note:10???}')).toEqual([]);
    expect(app.probe.loads).toEqual([]);
    expect(app.cache.stats().local.absentMarkers).toBe(0);
  });

  it('keeps its hot keys, and its bounds, through more keys than it can hold', async () => {
    const app = await start({ localMaxBytes: 50_000 }, { disable: ['bloomFilter', 'hotKeys'] });
    const scan = (keys) => eventually(() => app.cache.getMany(keys));
    await scan(ids(400, 300));
    await app.cache.get('5');
    for (let from = 20_000; from < 31_000; from += 200) await scan(ids(from, 200));

    expect((await app.cache.get('5')).source).toBe('local');
    const { bytes, absentMarkers } = app.cache.stats().local;
    expect(bytes).toBeLessThanOrEqual(50_000);
    expect(absentMarkers).toBe(10_000);
    expect(await redis.pttl(noteKey('absent', 30_999))).toBeGreaterThan(0);
  });
});
