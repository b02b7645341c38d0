import { tabulate } from '../charts/chart.js';
import { checkOf, type Drill } from '../drill.js';
import { crashAfterCommit } from '../../scenarios/index.js';
import { STALENESS_COLUMNS, stalenessChart } from './staleness-chart.js';

export const crash: Drill = {
  name: 'crash',
  title: 'The writer dies between commit and delete',
  problem:
    'A write commits in MySQL, and its process dies before it deletes the cached copy. Nobody ' +
    'else knows that the copy is old.',
  guide: 'consistency',
  async run(lab) {
    const trials = await lab.compare(
      { instances: 2, proxied: true, off: ['hotKeys'] },
      [
        { label: 'Delete after the commit', off: ['outbox'] },
        { label: 'With the outbox and the log', off: [] },
      ],
      (stack) => crashAfterCommit(stack, 7),
    );

    return {
      method:
        'Two instances have a product cached. One changes it; a proxy holds MySQL’s reply to the ' +
        'COMMIT, and the process is killed. The other is then read. Hot-key refresh, the auditor ' +
        'and the binlog are off, since each could repair the entry.',
      table: tabulate(trials, STALENESS_COLUMNS),
      charts: [stalenessChart('crash', 'The writer is killed right after COMMIT', trials)],
      checks: [
        checkOf(trials[0], trials[1], 'oldPastBound', {
          figure: 'Old answers past the bound',
          limit: 0,
          defence: 'outbox',
          failure: (n) =>
            `The delete was lost, and ${n} of ${trials[0]!.readsPastBound} reads past the staleness bound got the old value.`,
        }),
      ],
      alsoExplain: ['logCheck'],
    };
  },
};
