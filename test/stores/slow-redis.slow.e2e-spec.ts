import { setImmediate as nextTurn } from 'node:timers/promises';
import { RedisConnection } from '../../src/lib/index.js';
import { eventually, freshProxy } from '../support/index.js';
import { noteKey, notesStores, startNotesApp } from '../support/notes-app.js';

describe('a Redis that is slow, but there', () => {
  let stores, proxy;

  const start = () => startNotesApp({ ...stores, redis: proxy }, { stalenessBoundMs: 60_000 });

  beforeAll(async () => {
    stores = await notesStores();
    proxy = await freshProxy(stores.redis.url);
  });
  afterEach(() => (proxy.delayMs = 0));

  it('leaves time for MySQL while a reader waits for a lease that nobody gives back', async () => {
    const app = await start();
    await stores.redis.client.set(noteKey('lease', 1), 'orphan', 'PX', 600_000);
    proxy.delayMs = 50;

    await eventually(async () => expect((await app.read(1)).status).toBe(200));
  });

  it('answers with what was loaded when the deadline falls during the fill', async () => {
    const app = await start();
    const fill = proxy.holdReply(/"id":2,"text"/);
    const reply = await app.read(2);
    fill.release();

    expect(reply).toMatchObject({ status: 200, detail: 'origin' });
  });

  it('keeps its connection when it is our own process that stalls', async () => {
    const options = { stalenessBoundMs: 60_000, redisTimeoutMs: 500 };
    const redis = (await startNotesApp(stores, options)).app.get(RedisConnection);
    const { stream } = redis.client;
    const sent = redis.run((client) => client.ping());
    await nextTurn();
    // ioredis holds this one back until the first is answered, and by then its time is up.
    const queued = redis.run((client) => client.ping());

    Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 600);
    await Promise.allSettled([sent, queued]);
    expect(stream.destroyed).toBe(false);
  });
});
