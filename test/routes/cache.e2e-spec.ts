import { ForbiddenException } from '@nestjs/common';
import { ADAPTERS } from '../support/host-app.js';
import { eventually, tally, waitFor } from '../support/index.js';
import { lostConnection } from '../support/host-database.js';
import { noteKey, notesStores, startNotesApp } from '../support/notes-app.js';

// Far beyond any pause of a busy machine, so that trust never lapses in these tests.
const stalenessBoundMs = 60_000;

describe.each(ADAPTERS)('a cached route on %s', (adapter) => {
  let stores, redis, a, b;

  beforeAll(async () => {
    stores = await notesStores();
    redis = stores.redis.client;
    a = await startNotesApp(stores, { adapter, stalenessBoundMs });
    b = await startNotesApp(stores, { adapter, stalenessBoundMs });
  });
  beforeEach(() => {
    for (const { probe } of [a, b]) Object.assign(probe, { loads: [], afterQuery: undefined });
  });

  it('answers with the same bytes from the loader, then Redis, then the local cache', async () => {
    const replies = [await a.read(1), await b.read(1), await b.read(1)];

    expect(replies.map(({ headers }) => headers['cache-status'])).toEqual([
      'breakwater; fwd=uri-miss; stored; detail=origin',
      expect.stringMatching(/^breakwater; hit; ttl=\d+; detail=redis$/),
      expect.stringMatching(/^breakwater; hit; ttl=\d+; detail=local$/),
    ]);
    for (const { text, headers } of replies) {
      expect(text).toBe('{"id":1,"text":"old"}');
      expect(headers).toMatchObject({
        'content-type': 'application/json; charset=utf-8',
        'cache-control': 'no-cache',
        etag: replies[0].headers.etag,
      });
    }
    expect(a.probe.loads).toMatchObject([{ keys: ['1'] }]);
    expect(b.probe.loads).toEqual([]);
  });

  it('answers 304 to a known ETag, until the value changes', async () => {
    const known = { 'if-none-match': (await a.read(2)).headers.etag };

    expect(await a.read(2, known)).toMatchObject({ status: 304, text: '' });
    await a.write(2, 'new');
    expect((await a.read(2, known)).status).toBe(200);
  });

  it('remembers a 404 under its own prefix, for less long, until the key is created', async () => {
    const replies = [await a.read(5000), await b.read(5000)];

    expect(replies.map(({ status, detail }) => [status, detail])).toEqual([
      [404, 'origin'],
      [404, 'absent'],
    ]);
    expect(await redis.pttl(noteKey('absent', 5000))).toBeLessThanOrEqual(60_000);
    await a.write(5000, 'new');
    expect((await a.read(5000)).status).toBe(200);
    await eventually(async () => expect((await b.read(5000)).status).toBe(200));
  });

  it('gives 503 when the database fails the load, caches nothing, and frees the lease', async () => {
    a.probe.afterQuery = lostConnection;
    const reply = await a.read(3);
    a.probe.afterQuery = undefined;

    expect([reply.status, reply.headers['retry-after']]).toEqual([503, '1']);
    await waitFor(async () => (await redis.keys('*{note:3}')).length === 0, { timeoutMs: 1500 });
    expect((await a.read(3)).headers['cache-status']).toMatch(/stored/);
  });

  it("passes on the loader's own 4xx, and does not cache it", async () => {
    a.probe.afterQuery = () => Promise.reject(new ForbiddenException());
    expect((await a.read(4)).status).toBe(403);
    a.probe.afterQuery = undefined;
    expect((await a.read(4)).status).toBe(200);
  });

  it("does not give one request's 4xx to another that joined its flight", async () => {
    const load = a.holdNextLoad();
    const refused = a.read(8);
    await load.reached;
    const { flightsJoined } = a.cache.stats();
    const joiner = a.read(8);
    await waitFor(() => a.cache.stats().flightsJoined > flightsJoined);
    load.release(Promise.reject(new ForbiddenException()));

    expect([(await refused).status, (await joiner).status]).toEqual([403, 200]);
  });

  it("does not give one request's 4xx to another that shares its batch", async () => {
    a.probe.afterQuery = (ids) => ids.includes('9') && Promise.reject(new ForbiddenException());

    const reads = await Promise.allSettled([a.cache.get('9'), a.cache.get('10')]);

    expect(a.probe.loads[0].keys).toEqual(['9', '10']);
    expect(reads).toMatchObject([{ reason: { status: 403 } }, { value: { kind: 'found' } }]);
  });

  it('ends the waiters of a load that never returns, and the next read works', async () => {
    a.holdNextLoad();
    const replies = await Promise.all([a.read(5), a.read(5), a.read(5)]);

    expect(replies.map(({ status }) => status)).toEqual([503, 503, 503]);
    await eventually(async () => expect((await a.read(5)).status).toBe(200));
  });

  it('loads once for a crowd in two processes', async () => {
    const crowd = Array.from({ length: 300 }, (_, index) => [a, b][index % 2].cache.get('6'));

    expect(tally((await Promise.all(crowd)).map(({ kind }) => kind))).toEqual({ found: 300 });
    expect([...a.probe.loads, ...b.probe.loads]).toHaveLength(1);
  });

  it.each([
    ['bytes that are no text', (key) => redis.set(key, Buffer.from([0xc3, 0x28, 0xff]))],
    ['another format', (key) => redis.set(key, '{"value":{"id":7,"text":"wrong"}}', 'EX', 60)],
    ['another type', (key) => redis.multi().del(key).hset(key, 'text', 'wrong').exec()],
    ['a damaged body', async (key) => redis.setrange(key, (await redis.strlen(key)) - 5, 'bad')],
  ])('takes %s in Redis for a miss, and repairs it', async (_, corrupt) => {
    await a.read(7);
    await corrupt(noteKey('entry', 7));
    a.cache.forget(['7']);

    const reply = await a.read(7);
    expect(reply.json().text).toBe('old');
    expect(reply.headers['cache-status']).toMatch(/stored; detail=origin/);
  });
});
