import { tabulate } from '../charts/chart.js';
import { checkOf, type Drill } from '../drill.js';
import { LASTING_TRUST, type Variant } from '../lab.js';
import { stampede } from '../../scenarios/index.js';

const TTL_MS = 750;
const LOAD_MS = 100;

const VARIANTS: Variant[] = [
  { label: 'No defence', off: ['singleFlight', 'lease'] },
  { label: 'Single flight', off: ['lease'] },
  { label: 'Single flight and lease', off: [] },
];
const LOGICAL_EXPIRY: Variant = {
  label: 'Both, with logical expiry',
  off: [],
  env: { CACHE_STRATEGY: 'logical-expiry' },
};

export const hotKey: Drill = {
  name: 'hot-key',
  title: 'A hot key expires',
  problem:
    'When the copy of a popular product expires, all its readers miss at the same moment, and ' +
    'each sends MySQL the same query.',
  guide: 'breakdown',
  async run(lab) {
    const instances = lab.size(3, 2);
    const readers = lab.size(300, 60);
    const trials = await lab.compare(
      {
        instances,
        proxied: true,
        off: ['hotKeys', 'jitter', 'gate'],
        env: { ...LASTING_TRUST, CACHE_TTL_MS: String(TTL_MS), CACHE_STRATEGY: 'mutex' },
      },
      lab.size([...VARIANTS, LOGICAL_EXPIRY], VARIANTS),
      async (stack) => {
        const timing = { ttlMs: TTL_MS, loadMs: LOAD_MS };
        const crowd = await stampede(stack, { ...timing, ids: [1, 2, 3], readers });
        const few = await stampede(stack, { ...timing, ids: [4, 5, 6], readers: instances });
        return { ...crowd, loadsByFew: few.loads };
      },
    );

    const [none, singleFlight, lease] = trials;
    const table = tabulate(trials, {
      loads: `Queries by ${readers} readers`,
      waitMs: 'Their median wait, ms',
      loadsByFew: 'Queries by one reader per instance',
    });
    table.rows[2]!.tone = 'on';
    return {
      method:
        `A cached product expires, and ${readers} readers ask ${instances} instances for it at ` +
        `once, while a proxy holds MySQL’s reply for ${LOAD_MS} ms. The lease is judged with one ` +
        'reader per instance, since on a busy machine a crowd can delay its holder for longer ' +
        'than the others wait. Each figure is the median of three expiries. Hot-key refresh and ' +
        'jitter are off, so that the key does expire, and so is the gate, whose batches would ' +
        'merge the loads.',
      table,
      charts: [
        {
          kind: 'bars',
          name: 'hot-key',
          title: 'One product expires under a crowd',
          subtitle: `${instances} instances; a load takes ${LOAD_MS} ms`,
          ...table,
        },
      ],
      checks: [
        checkOf(none, singleFlight, 'loads', {
          figure: `Queries by ${readers} readers`,
          limit: instances,
          defence: 'singleFlight',
          failure: (n) => `With no defence, one expiry cost MySQL ${n} queries.`,
        }),
        checkOf(singleFlight, lease, 'loadsByFew', {
          figure: 'Queries by one reader per instance',
          limit: 1,
          defence: 'lease',
          failure: (n) =>
            `With single flight alone, ${n} of ${instances} instances sent a query of their own.`,
        }),
      ],
      alsoExplain: lab.size(['logicalExpiry'], []),
    };
  },
};
