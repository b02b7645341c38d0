import { detailOf, startApp, type TestApp } from '../support/app.js';
import { eventually } from '../support/index.js';

const KEEP = 'public, max-age=0, s-maxage=60';
const READS = [
  '/products/1',
  '/products?ids=1,2',
  '/products?limit=2',
  '/products?sku=BW-00000001',
];

describe.each(['off', 'on'])('HTTP_CACHE_CONTROL with FAST_PATH=%s', (FAST_PATH) => {
  let app: TestApp;
  beforeAll(async () => {
    app = await startApp({ env: { HTTP_CACHE_CONTROL: KEEP, FAST_PATH } });
  });

  it.each(READS)('is on a miss, a hit, a HEAD and a 304 for %s', async (path) => {
    const { headers } = await app.reader.get(path).expect(200).expect('Cache-Control', KEEP);
    const hit = await eventually(() => app.reader.get(path).expect('Cache-Status', /local/));
    expect(hit.headers['cache-control']).toBe(KEEP);
    await app.reader.head(path).expect(200).expect('Cache-Control', KEEP);
    const again = app.reader.get(path).set('If-None-Match', headers.etag);
    await again.expect(304).expect('Cache-Control', KEEP);
  });

  it('is on no error, and on nothing but product reads', async () => {
    const responses = [
      await app.reader.get('/products/999').expect(404),
      await app.reader.get('/products/1').set('If-Match', '"old"').expect(412),
      await app.reader.get('/products?limit=2').set('If-Match', '"old"').expect(412),
      await app.reader.get('/products/one').expect(400),
      await app.reader.get('/nothing').expect(404),
      await app.reader.get('/health/ready').expect(200),
      await app.writer.get('/admin/stats').expect(200),
    ];
    for (const { headers } of responses) {
      expect(headers['cache-control']).toMatch(/^no-(cache|store)$/);
    }
    const write = await app.writer.patch('/products/9').send({}).expect(200);
    expect(write.headers).not.toHaveProperty('cache-control');
  });
});

it.each([
  [KEEP, 'no-cache'],
  ['no-store', 'no-store'],
])('with %s, an answer that is marked stale has %s', async (HTTP_CACHE_CONTROL, expected) => {
  const expiry = { CACHE_TTL_MS: '100', CACHE_TTL_JITTER_MS: '0' };
  const { reader } = await startApp({ env: { HTTP_CACHE_CONTROL, FAST_PATH: 'on', ...expiry } });
  const readsUntilStale = ['/products/3', '/products?ids=4,5'].map((path) =>
    eventually(
      async () => {
        const response = await reader.get(path);
        expect(detailOf(response)).toBe('stale');
        return response.headers['cache-control'];
      },
      // Seldom enough that the copy expires in between, and is not refreshed ahead as a hot key.
      { intervalMs: 250 },
    ),
  );
  expect(await Promise.all(readsUntilStale)).toEqual([expected, expected]);
});
