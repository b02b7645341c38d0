import { rm } from 'node:fs/promises';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import type { FaultKind } from './scene.js';

export const REDIS_FAULTS: FaultKind[] = [
  {
    name: 'kill-redis',
    breaks: 'redis',
    inflict: (scene, { forMs }) =>
      scene.onPrimary(async (redis) => {
        await redis.kill();
        await rm(join(redis.folder.path, 'dump.rdb'), { force: true });
        await sleep(forMs);
        await redis.start();
      }),
  },
  {
    name: 'freeze-redis',
    breaks: 'redis',
    inflict: (scene, { forMs }) =>
      scene.onPrimary(async (redis) => {
        redis.freeze();
        await sleep(forMs);
        redis.resume();
      }),
  },
  {
    name: 'cut-off-redis',
    breaks: 'redis',
    only: 'single',
    async inflict({ stack }, { forMs }) {
      for (const { proxies } of stack.instances) proxies.redis.cut();
      await sleep(forMs);
      for (const { proxies } of stack.instances) proxies.redis.restore();
    },
  },
  {
    name: 'flush-redis',
    breaks: 'redis',
    inflict: (scene) => scene.onPrimary((redis) => redis.call('FLUSHALL')),
  },
  {
    name: 'restore-snapshot',
    breaks: 'redis',
    inflict: (scene, { forMs }) =>
      scene.onPrimary(async (redis) => {
        await redis.call('SAVE');
        await sleep(forMs);
        await redis.restart();
      }),
  },
  {
    name: 'planned-failover',
    breaks: 'redis',
    only: 'sentinel',
    inflict: (scene) => scene.onPrimary(() => scene.stack.sentinel.failover()),
  },
  {
    // The instances still reach the old primary, while the replica that takes over misses deletes.
    name: 'split-failover',
    breaks: 'redis',
    only: 'sentinel',
    inflict: (scene, { forMs }) =>
      scene.onPrimary(async (redis) => {
        const { sentinel } = scene.stack;
        await sentinel.isolate(redis);
        await Promise.all([sentinel.replaced(redis), sleep(forMs)]);
        await sentinel.rejoin(redis);
      }),
  },
];
