import { setTimeout as sleep } from 'node:timers/promises';
import { type Hold, PRODUCT_LOAD, rollBackKeys, saveKeys } from '../../rig/index.js';
import type { Draw, FaultKind, Scene } from './scene.js';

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
      if (!(await catches(hold, scene.write(instance, id)))) return 'missed';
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
    // An instance holds a copy and is told nothing. Only its check against the log notices.
    name: 'deaf-instance',
    breaks: 'redis',
    aimed: true,
    async inflict(scene, draw) {
      let isWritten = false;
      await scene.readEverywhere(draw.id);
      await scene.whileWithoutRedis(draw.instance, async () => {
        isWritten = await writeAndAsk(scene, draw);
      });
      return isWritten ? undefined : 'missed';
    },
  },
  {
    // The same, and it cannot read the log either. It has to stop trusting its copies.
    name: 'cut-off-instance',
    breaks: 'redis',
    aimed: true,
    async inflict(scene, draw) {
      const { mysql } = scene.stack.instance(draw.instance).proxies;
      let isWritten = false;
      await scene.readEverywhere(draw.id);
      await scene.whileWithoutRedis(draw.instance, () =>
        scene.withBacklog(async () => {
          mysql.silence();
          [isWritten] = await Promise.all([writeAndAsk(scene, draw), sleep(draw.forMs)]);
          mysql.restore();
        }),
      );
      return isWritten ? undefined : 'missed';
    },
  },
  {
    // Redis gets its old keys back, long after both deletes, and no connection drops.
    name: 'silent-rollback',
    breaks: 'redis',
    async inflict(scene, draw) {
      let isWritten = false;
      await scene.readEverywhere(draw.id);
      await scene.onPrimary(async (redis) => {
        const saved = await saveKeys(redis);
        isWritten = await scene.writeElsewhere(draw);
        await scene.outlastBound();
        await rollBackKeys(redis, saved);
        await scene.readEverywhere(draw.id);
      });
      return isWritten ? undefined : 'missed';
    },
  },
];

/** After a write elsewhere: a strong read at once, and ordinary reads once the bound has passed. */
async function writeAndAsk(scene: Scene, draw: Draw): Promise<boolean> {
  const { instance, id } = draw;
  const isWritten = await scene.writeElsewhere(draw);
  await Promise.all([scene.read(instance, id, { isStrong: true }), scene.outlastBound()]);
  await scene.readEverywhere(id);
  return isWritten;
}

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
  await meanwhile(async () => void (isWritten = await scene.writeElsewhere(draw)), hold);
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
