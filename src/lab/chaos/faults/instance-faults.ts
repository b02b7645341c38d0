import { setTimeout as sleep } from 'node:timers/promises';
import type { FaultKind } from './fault.js';

export const INSTANCE_FAULTS: FaultKind[] = [
  {
    name: 'kill-instance',
    breaks: 'instance',
    inflict: (scene, { instance, forMs }) => scene.whileDead(instance, () => sleep(forMs / 2)),
  },
  {
    name: 'freeze-instance',
    breaks: 'instance',
    async inflict(scene, { instance, forMs, id }) {
      const { recorder } = scene;
      let waiting: Promise<unknown> | undefined;
      await recorder.read(instance, id);
      await scene.whileFrozen(instance, async () => {
        await recorder.patch((instance + 1) % scene.stack.instances.length, id);
        await Promise.all([sleep(forMs), scene.outlastBound()]);
        // It may wake to this request before it wakes to the invalidation.
        waiting = recorder.read(instance, id);
        await sleep(50);
      });
      await waiting;
    },
  },
  {
    name: 'cut-off-instance',
    breaks: 'redis',
    aimed: true,
    inflict(scene, { instance, forMs }) {
      const { mysql } = scene.stack.instance(instance).proxies;
      return scene.whileWithoutRedis(instance, () =>
        scene.withBacklog(async () => {
          mysql.silence();
          await sleep(forMs);
          mysql.restore();
        }),
      );
    },
  },
];
