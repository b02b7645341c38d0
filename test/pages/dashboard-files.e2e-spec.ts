import { startApp } from '../support/app.js';
import { API_KEY } from '../support/index.js';

let http;
beforeAll(
  async () =>
    ({ reader: http } = await startApp({
      env: { ADMIN_KEYS: 'a-key-for-admins-only' },
      products: 0,
    })),
);

describe('the dashboard', () => {
  it.each(['/dashboard', '/dashboard/'])('is public at %s, under a strict policy', async (path) => {
    const page = await http.get(path).expect(200).expect('content-type', /html/);
    expect(page.get('content-security-policy')).toMatch(/^default-src 'none'; script-src 'self';/);
    expect(page.get('content-security-policy')).not.toContain('unsafe');
  });

  it('gives its data to an admin key alone', async () => {
    await http.get('/admin/stats').expect(401);
    await http.get('/admin/stats').auth(API_KEY, { type: 'bearer' }).expect(401);
    await http.get('/admin/stats').auth('a-key-for-admins-only', { type: 'bearer' }).expect(200);
  });

  it.each([
    ['get', '/demo'],
    ['put', '/demo/traffic'],
    ['put', '/demo/scan'],
    ['put', '/demo/redis-frozen'],
    ['put', '/demo/mysql-frozen'],
    ['post', '/demo/flush'],
  ])('has no %s %s outside the demo', async (method, path) => {
    await http[method](path).auth('a-key-for-admins-only', { type: 'bearer' }).expect(404);
  });
});
