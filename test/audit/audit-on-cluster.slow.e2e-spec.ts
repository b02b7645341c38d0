import { eventually, startStack, waitFor } from '../support/index.js';

const IDS = Array.from({ length: 60 }, (_, n) => n + 1);

it('audits every shard of a Cluster, and ranks hot keys there', async () => {
  // With no local copies, only the walk through Redis can find the entries.
  const env = {
    AUDIT_PER_SECOND: '20',
    DISABLED_DEFENCES: 'localCache',
    REDIS_TIMEOUT_MS: '10000',
  };
  const stack = await startStack({ instances: 2, topology: 'cluster', env });
  const readAll = (instance) => instance.http.get(`/products?ids=${IDS.join()}`);
  await waitFor(async () => (await readAll(stack.instance(0))).detail === 'redis');

  await eventually(async () => {
    const hot = (await stack.instance(1).http.send('GET', '/admin/hot-keys')).json();
    expect(hot.scope).toBe('fleet');
    expect(hot.keys).toHaveLength(IDS.length);
  });

  await stack.database.query(`UPDATE products SET name = 'By hand'`);
  await eventually(
    async () => {
      const { items } = (await readAll(stack.instance(1))).json();
      expect(new Set(items.map(({ name }) => name))).toEqual(new Set(['By hand']));
    },
    { intervalMs: 500, timeoutMs: 60_000 },
  );
  expect(stack.instances.map(({ logs }) => logs).join()).toContain('stale past the bound');
});
