import { tabulate } from '../charts/chart.js';
import { between, type Drill } from '../drill.js';
import { crashAfterCommit } from '../scenarios/index.js';
import { STALENESS_COLUMNS, stalenessChart } from './staleness-chart.js';

export const crash: Drill = {
  name: 'crash',
  title: 'The writer dies between commit and delete',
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
        {
          figure: 'Old answers past the bound',
          limit: 0,
          ...between(trials[0], trials[1], 'oldPastBound'),
        },
      ],
    };
  },
};
