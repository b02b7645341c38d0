import { setTimeout as sleep } from 'node:timers/promises';
import { type Hold, PRODUCT_LOAD } from '../../rig/index.js';
import { outcomeOf } from '../history.js';
import type { Draw, FaultKind } from './fault.js';
import type { Scene } from './scene.js';

/** After the second delete, and before the instance gives the load's connection up. */
const SLOW_LOAD_MS = 1000;

/** Orders of events that random faults would hardly ever hit. Each is aimed at one defence. */
export const RACES: FaultKind[] = [
  {
    // loader: read v1 .................................... store v1?
    // writer:         commit v2, delete ... delete again
    name: 'slow-load',
    breaks: 'instance',
    inflict: (scene, draw) =>
      acrossLoad(scene, draw, (write) => Promise.all([write(), sleep(SLOW_LOAD_MS)])),
  },
  {
    // The same, but v1 waits in the socket of a frozen process, where no deadline can run.
    name: 'frozen-loader',
    breaks: 'instance',
    inflict: (scene, draw) =>
      acrossLoad(scene, draw, (write, hold) =>
        scene.whileFrozen(draw.instance, async () => {
          hold.release();
          await write();
          await scene.outlastBound();
        }),
      ),
  },
  {
    // MySQL has committed, and the writer dies before it hears so. Only the outbox knows.
    name: 'crash-after-commit',
    breaks: 'instance',
    async inflict(scene, { instance, id }) {
      const { stack, recorder } = scene;
      await scene.readEverywhere(id);
      const after = new RegExp(`UPDATE \`products\`.* = ${id}$`);
      const hold = stack.instance(instance).proxies.mysql.holdReply(/COMMIT$/, { after });
      if (!(await catches(hold, recorder.patch(instance, id)))) return 'missed';
      await scene.whileDead(instance, async () => {
        hold.release();
        // If MySQL is away, the look at the end of the run takes this one's place.
        await recorder.lookInMysql(id).catch(() => undefined);
        await scene.outlastBound();
        await scene.readEverywhere(id);
      });
    },
  },
  {
    // An instance holds a copy and is told nothing. Only the heartbeat notices.
    name: 'deaf-instance',
    breaks: 'redis',
    aimed: true,
    async inflict(scene, draw) {
      let isWritten = false;
      await scene.readEverywhere(draw.id);
      await scene.whileWithoutRedis(draw.instance, async () => {
        isWritten = await writeElsewhere(scene, draw);
        await scene.outlastBound();
        await scene.readEverywhere(draw.id);
      });
      return isWritten ? undefined : 'missed';
    },
  },
];

/** Keeps MySQL's reply to a load back, for as long as `meanwhile` takes. */
async function acrossLoad(
  scene: Scene,
  draw: Draw,
  meanwhile: (write: () => Promise<void>, hold: Hold) => Promise<unknown>,
): Promise<'missed' | undefined> {
  const { instance, id } = draw;
  const names = new RegExp(`[( ]${id}[,)]`);
  const isLoad = (sql: string): boolean => PRODUCT_LOAD.test(sql) && names.test(sql);
  const hold = scene.stack.instance(instance).proxies.mysql.holdReply(isLoad);
  if (!(await catches(hold, scene.recorder.read(instance, id)))) return 'missed';
  let isWritten = false;
  await meanwhile(async () => void (isWritten = await writeElsewhere(scene, draw)), hold);
  hold.release();
  await scene.outlastBound();
  await scene.readEverywhere(id);
  return isWritten ? undefined : 'missed';
}

/** Whether the request got as far as the hold. If not, the hold is taken away. */
async function catches(hold: Hold, request: Promise<unknown>): Promise<boolean> {
  const isCaught = await Promise.race([hold.reached.then(() => true), request.then(() => false)]);
  if (!isCaught) hold.release();
  return isCaught;
}

async function writeElsewhere({ stack, recorder }: Scene, draw: Draw): Promise<boolean> {
  const write = await recorder.patch((draw.instance + 1) % stack.instances.length, draw.id);
  return outcomeOf(write) === 'committed';
}
