import { redisOutage } from '../../src/tools/scenarios/index.js';
import { PATIENT, startStack, summarise, zipf } from '../support/index.js';

it('sends MySQL few queries while Redis is dead, under reads and writes', async () => {
  const stack = await startStack({ instances: 2, products: 2000, env: PATIENT });
  await stack.filterBuilt();
  const { samples, writes, queries } = await redisOutage(stack, {
    server: stack.redis,
    workload: zipf({ products: 2000 }),
    perSecond: 600,
    writesPerSecond: 2,
    beforeMs: 0,
    outageMs: 10_000,
    afterMs: 0,
  });

  const { statuses, details } = summarise(samples);
  expect(queries.length).toBeLessThanOrEqual(150);
  expect(summarise(writes).statuses).toEqual({ 200: 20 });
  // Refusals and marked copies would spare MySQL too.
  expect((statuses[200] - (details.stale ?? 0)) / samples.length).toBeGreaterThan(0.99);
});
