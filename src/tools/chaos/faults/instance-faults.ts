import { setTimeout as sleep } from 'node:timers/promises';
import type { FaultKind } from './scene.js';

export const INSTANCE_FAULTS: FaultKind[] = [
  {
    name: 'kill-instance',
    breaks: 'instance',
    inflict: (scene, { instance, forMs }) => scene.whileDead(instance, () => sleep(forMs / 2)),
  },
  {
    name: 'freeze-instance',
    breaks: 'instance',
    async inflict(scene, draw) {
      const { instance, forMs, id } = draw;
      let waiting: Promise<unknown> | undefined;
      await scene.read(instance, id);
      await scene.whileFrozen(instance, async () => {
        await scene.writeElsewhere(draw);
        await Promise.all([sleep(forMs), scene.outlastBound()]);
        // It may wake to this request before it wakes to the invalidation.
        waiting = scene.read(instance, id);
        await sleep(50);
      });
      await waiting;
    },
  },
];
