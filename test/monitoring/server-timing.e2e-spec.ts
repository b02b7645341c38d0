import { AsyncLocalStorage, createHook } from 'node:async_hooks';
import { detailOf, startApp } from '../support/app.js';
import { ADAPTERS } from '../support/host-app.js';
import { waitFor } from '../support/index.js';
import { notesStores, startNotesApp } from '../support/notes-app.js';

/** The names in the header, each of which must have a duration. */
function stepsOf({ headers }) {
  return headers['server-timing'].split(', ').map((metric) => {
    expect(metric).toMatch(/^[a-z-]+;dur=\d+\.\d\d$/);
    return metric.split(';')[0];
  });
}

describe('the service', () => {
  const MISS = ['local', 'read', 'redis', 'bloom', 'lease', 'gate', 'query', 'fill', 'total'];
  let app;

  beforeAll(async () => {
    const env = { SERVER_TIMING: 'on', FAST_PATH: 'on', REDIS_TIMEOUT_MS: '5000' };
    app = await startApp({ env, products: 120 });
    let missingId = 10 ** 12;
    await waitFor(
      async () => detailOf(await app.reader.get(`/products/${missingId++}`)) === 'bloom',
    );
  });

  it('names the steps of a miss, a hit, a 304 and a strong read', async () => {
    const miss = await app.reader.get('/products/1').expect(200);
    expect(stepsOf(miss)).toEqual(['throttle', ...MISS]);
    const hit = ['throttle', 'local', 'total'];
    expect(stepsOf(await app.reader.get('/products/1').expect(200))).toEqual(hit);
    const known = app.reader.get('/products/1').set('If-None-Match', miss.headers.etag);
    expect(stepsOf(await known.expect(304))).toEqual(hit);
    const strong = await app.reader.get('/products/1').set('Cache-Control', 'no-cache');
    expect(stepsOf(strong)).toEqual(['throttle', 'read', 'heartbeat', 'total']);
  });

  it('is on a 404, also for a route that does not exist', async () => {
    expect(stepsOf(await app.reader.get('/products/99999').expect(404))).toContain('bloom');
    expect(stepsOf(await app.reader.get('/nowhere').expect(404))).toEqual(['total']);
  });

  it('names each step of a list once, and counts the time that its keys share once', async () => {
    const page = await app.reader.get('/products?limit=100').expect(200);
    expect(stepsOf(page).toSorted()).toEqual(['throttle', ...MISS].toSorted());
    const ms = page.headers['server-timing'].match(/(?<=dur=)[\d.]+/g).map(Number);
    expect(Math.max(...ms)).toBe(ms.at(-1));
  });

  it('names the steps of a write', async () => {
    const write = await app.writer.patch('/products/2').send({ name: 'Pot' }).expect(200);
    expect(stepsOf(write).join(' ')).toBe(
      'throttle lock transaction write-queue row-lock outbox commit invalidate total',
    );
  });
});

describe('a host', () => {
  let stores;
  beforeAll(async () => (stores = await notesStores()));

  it.each(ADAPTERS)(
    "counts a 503's unfinished query, after its own metric, on %s",
    async (adapter) => {
      const own = 'auth;dur=1.00';
      const beforeInit = (nest) =>
        nest.use((_request, response, next) => {
          response.setHeader('server-timing', own);
          next();
        });
      const cache = { timeoutMs: 500, listKeys: undefined };
      const app = await startNotesApp(stores, { adapter, beforeInit, serverTiming: true, cache });
      const hold = app.holdNextLoad();
      const reply = await app.read(1 + ADAPTERS.indexOf(adapter));
      hold.release();

      expect(reply.status).toBe(503);
      expect(stepsOf(reply).join(' ')).toBe('auth local read redis lease gate query total');
      expect(reply.headers['server-timing']).not.toContain('query;dur=0.00');
    },
  );

  it('gets no header by default, and pays for no tracing on a local hit', async () => {
    const app = await startNotesApp(stores);
    await waitFor(async () => (await app.read(3)).detail === 'local');
    expect((await app.read(3)).headers).not.toHaveProperty('server-timing');

    const run = jest.spyOn(AsyncLocalStorage.prototype, 'run');
    const created = [];
    const hook = createHook({ init: (_id, type) => created.push(type) }).enable();
    const [answer] = app.cache.peekAll(['3']);
    hook.disable();
    expect([answer.source, created, run.mock.calls]).toEqual(['local', [], []]);
  });
});
