import { FilterStore } from '../../src/lib/core/penetration/filter-store.js';
import { RedisConnection } from '../../src/lib/index.js';
import { chunks } from '../../src/lib/support/chunks.js';
import { detailOf, startApp } from '../support/app.js';
import { describeBackends } from './bloom-backends.js';
import { eventually, waitFor } from '../support/index.js';

describeBackends((backend, startRedis) => {
  async function start(env = {}) {
    const app = await startApp({
      redis: await startRedis(),
      env: { BLOOM_BACKEND: backend, REDIS_TIMEOUT_MS: '10000', ...env },
    });
    const filter = new FilterStore(app.nest.get(RedisConnection), 'product');
    const status = () => filter.status();
    expect(await waitFor(status)).toMatchObject({ backend, count: 20 });
    return { ...app, filter, status };
  }

  it('answers for missing ids, and is rebuilt when it holds more keys than it was sized for', async () => {
    const { reader, create, filter, status } = await start();
    let missing = 1000;
    await waitFor(async () => detailOf(await reader.get(`/products/${missing++}`)) === 'bloom');
    await reader.get(`/products/${(await create()).id}`).expect(200);

    const keys = Array.from({ length: 10_100 }, (_, index) => `gone-${index}`);
    for (const some of chunks(keys.slice(0, 9000), 250)) await filter.add(some);
    expect((await waitFor(status)).count).toBeGreaterThan(8900);
    await filter.add(keys.slice(9000));
    await eventually(async () => expect(await status()).toMatchObject({ count: 21 }));
  });

  it('is rebuilt on its schedule, and then lacks the products that were deleted', async () => {
    const { writer, status } = await start({ BLOOM_REBUILD_INTERVAL_MS: '1000' });
    await writer.delete('/products/7').expect(204);
    await eventually(async () => expect(await status()).toMatchObject({ count: 19 }));
  });
});

it('refuses to start with the redis-bloom filter on a Redis without it, and says what to do', async () => {
  const env = { BLOOM_BACKEND: 'redis-bloom', REDIS_TIMEOUT_MS: '10000' };
  await expect(startApp({ env })).rejects.toThrow(
    /needs the BF\.\* commands.*Bloom module.*bitmap/,
  );
});
