import { servedFromRedis } from '../support/freshness.js';
import {
  openLoop,
  PATIENCE,
  PATIENT,
  REDIS_ONLY,
  startStack,
  summarise,
  waitFor,
} from '../support/index.js';

const PRODUCTS = 50;

it('restarts instances one by one under load, with no failed request and no burst on MySQL', async () => {
  // A busy machine must cause no warning, and no refusal.
  const env = { ...REDIS_ONLY, ...PATIENT, SLOW_READ_MS: '0' };
  const stack = await startStack({ instances: 2, products: PRODUCTS, env });
  for (let id = 1; id <= PRODUCTS; id++) await servedFromRedis(stack.instances, id);
  const epoch = () => stack.database.query('SELECT token FROM breakwater_epoch');
  const [before, log] = [await epoch(), await stack.countQueries()];

  // As a load balancer does, it sends to an instance until a probe finds it unready.
  const ready = new Set(stack.instances);
  const done = new AbortController();
  const send = (index) => [...ready][index % ready.size].read(1 + (index % PRODUCTS));
  const load = openLoop({ perSecond: 100, signal: done.signal, send });
  try {
    for (const instance of stack.instances) {
      const exit = instance.terminate();
      await waitFor(async () => (await instance.http.get('/health/ready')).status === 503);
      ready.delete(instance);
      expect(await exit).toBe(0);
      expect(instance.logs.split('SIGTERM')[1]).not.toMatch(/"level":"(warn|error)"/);
      await instance.start();
      ready.add(instance);
      await waitFor(async () => (await instance.read(1)).detail === 'redis', PATIENCE);
    }
  } finally {
    done.abort();
  }
  expect(Object.keys(summarise(await load).statuses)).toEqual(['200']);
  expect(await epoch()).toEqual(before);
  // An emptied cache would load every product again.
  expect((await log.loads()).length).toBeLessThan(PRODUCTS / 2);
});
