import { tabulate } from '../charts/chart.js';
import { checkOf, type Drill } from '../drill.js';
import { idsFrom, STRONG } from '../../rig/index.js';
import { readAfterWrite } from '../../scenarios/index.js';

const FIRST_ID = 300;

export const strongRead: Drill = {
  name: 'strong-read',
  title: 'A read right after a write on another instance',
  problem:
    'Other instances learn of a write a moment after it commits. A client that writes through ' +
    'one instance and at once reads through another can get the old value.',
  guide: 'consistency',
  async run(lab) {
    const writes = lab.size(120, 20);
    const [ordinaryIds, strongIds] = [
      idsFrom(FIRST_ID, writes),
      idsFrom(FIRST_ID + writes, writes),
    ];
    const trials = await lab.run(
      { instances: 2, proxied: true, off: ['hotKeys'] },
      { label: 'Ordinary reads, and strong reads', off: [] },
      async (stack) => [
        { label: 'Ordinary read', ...(await readAfterWrite(stack, ordinaryIds)) },
        { label: 'Strong read', ...(await readAfterWrite(stack, strongIds, STRONG)) },
      ],
    );

    const table = tabulate(trials, { new: 'Saw the write', old: 'Saw the old value' });
    return {
      method:
        'One instance is cut off from Redis, so its deletes reach nobody. It changes a product ' +
        'that another instance has cached, and that one is asked for the product as soon as the ' +
        `write is answered, ${writes} times over. A strong read sends Cache-Control: no-cache. ` +
        'An ordinary read breaks no promise here, since it is inside the staleness bound.',
      table,
      charts: [
        {
          kind: 'bars',
          oneScale: true,
          name: 'strong-read',
          title: 'Reads right after a write on another instance',
          subtitle: `${writes} of each kind, while the writer cannot reach Redis`,
          ...table,
        },
      ],
      checks: [
        checkOf(trials[0], trials[1], 'old', {
          figure: 'Reads that missed the write',
          limit: 0,
          defence: 'strongRead',
          failure: (n) => `${n} of ${writes} ordinary reads got the value from before the write.`,
        }),
      ],
    };
  },
};
