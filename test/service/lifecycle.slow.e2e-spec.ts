import {
  atEndOfFile,
  eventually,
  freshDatabase,
  type Instance,
  type Stack,
  startStack,
  TcpProxy,
  waitFor,
} from '../support/index.js';

let stack: Stack;
beforeAll(async () => {
  stack = await startStack({ instances: 0, proxied: true });
});
afterEach(() => stack.removeInstances());

const logOf = ({ logs }: Instance): Record<string, unknown>[] =>
  logs
    .split('\n')
    .slice(0, -1)
    .map((line) => JSON.parse(line));

async function health(instance: Instance, probe: 'live' | 'ready') {
  const reply = await instance.http.get(`/health/${probe}`);
  return { code: reply.status, ...reply.json() };
}

describe('starting', () => {
  it('names the fix when MySQL is not migrated or not reachable', async () => {
    const { url } = await freshDatabase();
    await expect(stack.addInstance({ DATABASE_URL: url })).rejects.toThrow(
      /^.*\nThe schema of \w+ is not up to date\. Run "breakwater migrate" first\.$/,
    );
    const proxy = await TcpProxy.start(url);
    atEndOfFile(() => proxy.stop());
    proxy.cut();
    await expect(stack.addInstance({ DATABASE_URL: proxy.url })).rejects.toThrow(
      /^.*\nCannot connect to MySQL at 127\.0\.0\.1:\d+.*Check DATABASE_URL.*$/,
    );
  });

  it('serves reads and writes with Redis down, and takes it up when it comes', async () => {
    await stack.redis.kill();
    const instance = await stack.addInstance();

    expect(await health(instance, 'ready')).toMatchObject({ code: 200, status: 'degraded' });
    expect((await instance.patch(1, { name: 'Without Redis' })).status).toBe(200);
    expect((await instance.read(1)).json().name).toBe('Without Redis');

    await stack.redis.start();
    await eventually(async () =>
      expect(await health(instance, 'ready')).toHaveProperty('status', 'ok'),
    );
  });
});

describe('with both stores gone', () => {
  async function loseStores(instance: Instance) {
    instance.proxies.mysql.cut();
    instance.proxies.redis.cut();
    const details = { mysql: { status: 'degraded' }, redis: { status: 'degraded' } };
    await eventually(async () =>
      expect(await health(instance, 'live')).toMatchObject({ code: 200, details }),
    );
  }

  it('is alive but not ready when it has nothing cached', async () => {
    const instance = await stack.addInstance();
    await loseStores(instance);
    expect(await health(instance, 'ready')).toMatchObject({
      code: 503,
      type: 'urn:breakwater:problem:not-ready',
    });
  });

  it('stays ready with a cached product, refuses the rest, and does not log each refusal', async () => {
    const instance = await stack.addInstance();
    await waitFor(async () => (await instance.read(2)).detail === 'local');
    await loseStores(instance);
    expect(await health(instance, 'ready')).toMatchObject({ code: 200, status: 'degraded' });

    for (let id = 10; id < 30; id++) {
      const refusals = await Promise.all([
        instance.read(id),
        instance.http.get(`/products?ids=2,${id}`),
        instance.http.get(`/products?after=${id}`),
        instance.patch(id, { stock: 1 }),
      ]);
      for (const { status, headers } of refusals) {
        expect([status, headers['content-type']]).toEqual([503, expect.stringMatching(/problem/)]);
        expect(headers['retry-after']).toMatch(/^\d+$/);
      }
    }
    expect(logOf(instance).length).toBeLessThan(15);
    expect(await instance.terminate()).toBe(0);
  });
});

describe('the log', () => {
  it('is JSON, with the request id on writes and failures, and nothing on reads', async () => {
    const instance = await stack.addInstance({ DISABLED_DEFENCES: 'jitter' });
    await instance.read(3, { 'x-request-id': 'a-read' });
    await instance.patch(3, { name: 'Private\nname' }, { 'x-request-id': 'a-write' });
    await stack.database.query('RENAME TABLE deduction_receipts TO elsewhere');
    const headers = { 'x-request-id': 'a-failure', 'idempotency-key': 'any' };
    await instance.http.send('POST', '/products/3/deductions', { quantity: 1 }, headers);
    await stack.database.query('RENAME TABLE elsewhere TO deduction_receipts');
    await waitFor(() => ['a-write', 'a-failure'].every((id) => instance.logs.includes(id)));

    const lines = logOf(instance).filter(({ requestId }) => requestId);
    expect(lines.toSorted((a, b) => String(a.level).localeCompare(String(b.level)))).toMatchObject([
      { level: 'error', requestId: 'a-failure', stack: expect.stringMatching(/deduction_rec/) },
      { level: 'log', requestId: 'a-write', message: 'PATCH /products/3', status: 200 },
    ]);
    expect(instance.logs).toMatch(/"warn".*DISABLED_DEFENCES.*jitter/);
    expect(instance.logs).not.toMatch(new RegExp(`Private|${instance.env.API_KEYS}`));
  });
});

describe('stopping', () => {
  it('turns unready, goes on answering, and asks clients to close their connections', async () => {
    const instance = await stack.addInstance({ SHUTDOWN_DRAIN_MS: '600000' });
    expect((await instance.read(4)).headers.connection).toBe('keep-alive');

    process.kill(instance.pid!, 'SIGTERM');
    await waitFor(async () => (await health(instance, 'ready')).code === 503);
    process.kill(instance.pid!, 'SIGINT');

    const read = await instance.read(4);
    expect([read.status, read.headers.connection]).toEqual([200, 'close']);
    expect((await instance.patch(4, { stock: 1 })).status).toBe(200);
    expect((await health(instance, 'live')).code).toBe(200);
  });

  it('finishes a write that is under way, and exits 0', async () => {
    const instance = await stack.addInstance({ SHUTDOWN_DRAIN_MS: '0' });
    const hold = instance.proxies.mysql.holdRequest(/UPDATE `products`/);
    const write = instance.patch(5, { name: 'Last write' });
    await hold.reached;

    const exit = instance.terminate();
    await eventually(() => expect(fetch(`${instance.url}/health/live`)).rejects.toThrow(/fetch/));
    hold.release();

    expect((await write).json()).toMatchObject({ name: 'Last write' });
    expect(await exit).toBe(0);
    expect(instance.logs).not.toMatch(/Not waiting any longer|"error"/);
  });
});
