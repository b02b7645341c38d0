import { startStack } from '../support/index.js';
import {
  entryKey,
  readingDuring,
  REDIS_ONLY,
  renameForGood,
  servedFromRedis,
} from './topology-fleet.js';

it('warns once when Redis refuses INFO, and believes no restored entry after a reconnect', async () => {
  const redisArgs = ['--rename-command', 'INFO', ''];
  const stack = await startStack({ redisArgs, env: REDIS_ONLY });
  const { redis, instances } = stack;
  await servedFromRedis(instances, 7);
  expect(await redis.call('EXISTS', entryKey(7))).toBe(1);
  await redis.call('SAVE');
  await renameForGood(stack, 7, 'New');

  const seen = await readingDuring(instances, 7, async () => {
    await redis.restart();
    await servedFromRedis(instances, 7);
  });
  expect(seen).toEqual({ statuses: ['200'], names: ['New'] });
  expect(stack.instance().logs.match(/hides run_id/g)).toHaveLength(1);
});
