import { setTimeout as sleep } from 'node:timers/promises';
import type { FaultKind } from './scene.js';
import { RESTORE_DATABASE } from './restore-database.js';

export const MYSQL_FAULTS: FaultKind[] = [
  {
    name: 'kill-mysql',
    breaks: 'mysql',
    async inflict({ stack }) {
      // A crash would damage the table that holds the query log. The restart switches it on again.
      await stack.database.query('SET GLOBAL general_log = 0');
      await stack.database.query('FLUSH TABLES mysql.general_log');
      await stack.mysql.restart();
    },
  },
  {
    name: 'freeze-mysql',
    breaks: 'mysql',
    inflict: (scene, { forMs }) =>
      scene.withBacklog(async () => {
        scene.stack.mysql.freeze();
        await sleep(forMs);
        scene.stack.mysql.resume();
      }),
  },
  {
    name: 'cut-off-mysql',
    breaks: 'mysql',
    async inflict({ stack }, { forMs }) {
      for (const { proxies } of stack.instances) proxies.mysql.cut();
      await sleep(forMs / 2);
      for (const { proxies } of stack.instances) proxies.mysql.restore();
    },
  },
  {
    // Writes that did happen, and whose clients are told that nobody knows.
    name: 'lose-commit-replies',
    breaks: 'mysql',
    aimed: true,
    async inflict({ stack }, { instance }) {
      const { mysql } = stack.instance(instance).proxies;
      const hold = mysql.holdReply(/COMMIT$/, { every: true });
      await sleep(1500);
      mysql.cut();
      hold.release();
      mysql.restore();
    },
  },
  RESTORE_DATABASE,
];
