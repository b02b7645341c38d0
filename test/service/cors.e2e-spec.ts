import { draft, expectProblem, startApp, type TestApp } from '../support/app.js';
import { eventually } from '../support/index.js';
import { head, rawClient } from '../support/raw-client.js';

const SHOP = 'https://shop.example';
const OTHER = 'https://other.example';
/** A page can always read these, or they are for the browser and for proxies. */
const NOT_OURS =
  /^(access-control-|content-|timing-allow|cache-control|connection|date|keep-alive|vary)/;

const preflight = ({ reader }: TestApp, path: string, origin = SHOP) =>
  reader.options(path).set({ Origin: origin, 'Access-Control-Request-Method': 'PUT' });
const corsHeadersOf = ({ headers }) =>
  Object.keys(headers).filter((name) => name.includes('-allow-'));

function expectReadable({ headers }, origin = SHOP) {
  expect(headers).toMatchObject({
    'access-control-allow-origin': origin,
    'timing-allow-origin': origin,
  });
  expect(headers.vary).toBe(origin === '*' ? undefined : 'Origin');
  const exposed = headers['access-control-expose-headers'].toLowerCase().split(', ');
  const ours = Object.keys(headers).filter((name) => !NOT_OURS.test(name));
  expect(exposed).toEqual(expect.arrayContaining(ours));
}

it('is off by default', async () => {
  const app = await startApp();
  const response = await app.reader.get('/products/1').set('Origin', SHOP).expect(200);
  expect(corsHeadersOf(response)).toEqual([]);
  expect(response.headers.vary).toBeUndefined();
  expectProblem(await preflight(app, '/products/1'), 405, 'method-not-allowed');
});

describe('with a list of origins', () => {
  let app: TestApp;
  beforeAll(async () => {
    const CORS_ORIGINS = 'http://localhost:5173, HTTPS://Shop.Example/';
    const limit = { THROTTLE_WRITE_LIMIT: '2', THROTTLE_WINDOW_MS: '3600000' };
    app = await startApp({ env: { CORS_ORIGINS, FAST_PATH: 'on', SERVER_TIMING: 'on', ...limit } });
  });
  const get = (path) => app.reader.get(path).set('Origin', SHOP);
  const create = (body) => app.writer.post('/products').set('Origin', SHOP).send(body);

  it('exposes every header of a miss, a hit on the fast path, a 304 and a list', async () => {
    const miss = await get('/products/1').expect(200);
    expectReadable(miss);
    expectReadable(await eventually(() => get('/products/1').expect('Cache-Status', /local/)));
    expectReadable(await get('/products/1').set('If-None-Match', miss.headers.etag).expect(304));
    expectReadable(await get('/products?limit=2').expect(200));
  });

  it('exposes every header of a write and of each refusal, however early', async () => {
    expectReadable(await create(draft()).expect(201));
    expectReadable(await create({}).expect(400));
    expectReadable(await create(draft()).expect(429));
    expectReadable(await create('name=form').expect(415));
    expectReadable(await app.reader.post('/products').set('Origin', SHOP).expect(401));
    expectReadable(await app.reader.put('/products').set('Origin', SHOP).expect(405));
    expectReadable(await get('/products/999').expect(404));
    expectReadable(await get('/nothing').expect(404));
    expectReadable(await get('/products/%E0%A4').expect(400));
    expectReadable(await get(`/products?ids=${'1,'.repeat(9000)}`).expect(431), '*');
  });

  it.each(['/products/1', '/admin/stats', '/nothing', '/products/%E0%A4'])(
    'answers a preflight for %s with no key and no throttle',
    async (path) => {
      const response = await preflight(app, path).expect(204);
      expectReadable(response);
      expect(response.headers['access-control-allow-methods']).toContain('PATCH');
      expect(response.headers['access-control-allow-headers'].split(', ')).toEqual(
        expect.arrayContaining(['Authorization', 'Idempotency-Key', 'If-Match', 'Cache-Control']),
      );
      expect(response.headers).not.toHaveProperty('ratelimit');
    },
  );

  it.each([OTHER, `${SHOP}.other.example`, 'http://shop.example', 'null', ''])(
    'allows nothing to the origin "%s", and tells caches that the answer varies',
    async (origin) => {
      const read = app.reader.get('/products/1');
      const response = await (origin ? read.set('Origin', origin) : read).expect(200);
      expect(corsHeadersOf(response)).toEqual([]);
      expect(response.headers.vary).toBe('Origin');

      const refusal = await preflight(app, '/products/1', origin);
      expect(expectProblem(refusal, 403, 'origin-not-allowed').detail).toContain('CORS_ORIGINS');
      expect(corsHeadersOf(refusal)).toEqual([]);
    },
  );
});

describe('with *', () => {
  let app: TestApp;
  beforeAll(async () => {
    app = await startApp({ env: { CORS_ORIGINS: '*', HTTP_MAX_LAG_MS: '1' } });
  });

  it('gives every request the same headers, so that a cache needs one copy', async () => {
    expectReadable(await app.reader.get('/products/1').set('Origin', OTHER), '*');
    expectReadable(await app.reader.get('/products/1'), '*');
    expectReadable(await preflight(app, '/products/1', OTHER).expect(204), '*');
  });

  it('lets a page read the 503 of an overloaded instance, and sheds no preflight', async () => {
    const requests = [
      head('GET /products/1'),
      head('OPTIONS /products/1', { origin: SHOP, 'access-control-request-method': 'GET' }),
    ];
    const clients = [];
    while (clients.length < 800) clients.push(await rawClient(app.url));
    // The app shares this event loop, so it finds all of them waiting in one turn.
    clients.forEach(({ socket }, index) => socket.write(requests[index % 2]));
    const statuses = (await Promise.all(clients.map((client) => client.answers()))).flat();

    expect(new Set(statuses.filter((_, index) => index % 2))).toEqual(new Set([204]));
    expect(clients[statuses.indexOf(503)].received).toContain('access-control-allow-origin: *');
  });
});
