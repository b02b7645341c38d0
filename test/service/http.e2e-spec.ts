import { Locks } from '../../src/lib/index.js';
import { draft, expectProblem, startApp, type TestApp } from '../support/app.js';
import { API_KEY } from '../support/index.js';

let app: TestApp;
beforeAll(async () => {
  app = await startApp({ env: { ADMIN_KEYS: 'a-key-for-admins-only', LOG_LEVEL: 'silent' } });
});

describe('API keys', () => {
  it.each([
    ['post', '/products'],
    ['post', '/products/bulk'],
    ['post', '/products/1/deductions'],
    ['patch', '/products/bulk'],
    ['post', '/deductions'],
    ['delete', '/deductions/1'],
    ['put', '/products/1'],
    ['patch', '/products/1'],
    ['delete', '/products/1'],
  ] as const)(
    '%s %s refuses a request without the key, before the throttle',
    async (verb, path) => {
      for (const header of [
        '',
        API_KEY,
        `Basic ${API_KEY}`,
        `Bearer ${API_KEY}x`,
        'Bearer a-key-for-admins-only',
      ]) {
        const response = await app.reader[verb](path).set('Authorization', header).send(draft());
        expectProblem(response, 401, 'unauthorized');
        expect(response.headers['www-authenticate']).toBe('Bearer');
        expect(response.headers).not.toHaveProperty('ratelimit');
      }
    },
  );

  it('takes the scheme in any letter case', async () => {
    const request = app.reader.patch('/products/1').set('Authorization', `bearer  ${API_KEY}`);
    await request.send({}).expect(200);
  });
});

describe('throttles and locks', () => {
  const limits = { THROTTLE_READ_LIMIT: '2', THROTTLE_WRITE_LIMIT: '1' };
  const env = { ...limits, THROTTLE_WINDOW_MS: '3600000', LOG_LEVEL: 'silent' };
  const statuses = async (count: number, send: (index: number) => Promise<{ status: number }>) => {
    const seen = [];
    for (let index = 0; index < count; index++) seen.push((await send(index)).status);
    return seen;
  };

  it('counts a valid key apart, and nothing that a client can make up', async () => {
    const { reader, writer } = await startApp({ env });
    const disguised = (index: number) =>
      reader
        .get('/products/1')
        .set({ Authorization: `Bearer made-up-${index}`, 'X-Forwarded-For': `192.0.2.${index}` });
    expect(await statuses(3, disguised)).toEqual([200, 200, 429]);
    expect(await statuses(3, () => writer.get('/products?ids=1'))).toEqual([200, 200, 429]);

    await writer.patch('/products/1').send({}).expect(200);
    const refusal = await writer.patch('/products/1').send({});
    expectProblem(refusal, 429, 'throttled');
    expect(Number(refusal.headers['retry-after'])).toBeGreaterThan(0);
  });

  it('believes X-Forwarded-For from a trusted proxy, and only what that proxy added', async () => {
    const { reader } = await startApp({ env: { ...env, TRUST_PROXY: 'loopback' } });
    const from = (chain: string) => reader.get('/products/1').set('X-Forwarded-For', chain);
    expect(await statuses(3, (index) => from(`192.0.2.${index}`))).toEqual([200, 200, 200]);
    const forged = (index: number) => from(`192.0.2.${index}, 198.51.100.1`);
    expect(await statuses(3, forged)).toEqual([200, 200, 429]);
  });

  it('answers 409 and Retry-After while the lock stays busy, but still sells', async () => {
    await app.nest.get(Locks).withLock({ name: 'product' }, '2', async () => {
      const busy = await app.writer.patch('/products/002').send({ name: 'Blocked' });
      expectProblem(busy, 409, 'lock-busy');
      expect(busy.headers['retry-after']).toMatch(/^\d+$/);
      await app.writer.post('/products/2/deductions').send({ quantity: 1 }).expect(201);
    });
  });
});

describe('request ids', () => {
  const idFor = async (sent?: string) => {
    const request = app.reader.get('/products/1');
    return (await (sent ? request.set('X-Request-Id', sent) : request)).headers['x-request-id'];
  };

  it("repeats the caller's", async () => {
    expect(await idFor('edge-7f3a:42')).toBe('edge-7f3a:42');
  });

  it('makes a new one when none is sent, or one that is not sane', async () => {
    const ids = await Promise.all([undefined, '<b>"x"</b>', 'x'.repeat(129)].map(idFor));
    expect(ids).toEqual(Array(3).fill(expect.stringMatching(/^[0-9a-f]{12}-\d+$/)));
    expect(new Set(ids).size).toBe(3);
  });
});

describe('problem details', () => {
  it('describe an unknown route and a URL that does not decode', async () => {
    expectProblem(await app.reader.get('/nothing'), 404, 'not-found');
    expectProblem(await app.reader.get('/products/%E0%A4'), 400, 'bad-request');
  });

  it('describe a request that is too long to read', async () => {
    const response = await app.reader.get(`/products?ids=${'1,'.repeat(9000)}`);
    expect([response.status, response.type]).toEqual([431, 'application/problem+json']);
    expect(response.body.detail).toContain('16384 bytes');
  });

  it('keep the SQL and the stack of an unexpected error inside', async () => {
    await app.database.query('RENAME TABLE deduction_receipts TO elsewhere');
    const response = await app.writer
      .post('/products/1/deductions')
      .set('Idempotency-Key', 'any')
      .send({ quantity: 1 });
    await app.database.query('RENAME TABLE elsewhere TO deduction_receipts');

    expectProblem(response, 500, 'internal-server-error');
    expect(response.text).not.toMatch(/deduction_receipts|INSERT|\.[jt]s:/);
  });
});
