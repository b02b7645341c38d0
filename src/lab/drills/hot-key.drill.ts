import { tabulate } from '../charts/chart.js';
import { between, type Drill } from '../drill.js';
import type { Variant } from '../lab.js';
import { stampede } from '../scenarios/index.js';

const TTL_MS = 1000;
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
  async run(lab) {
    const instances = lab.size(3, 2);
    const readers = lab.size(300, 60);
    const ids = [1, 2, 3];
    const trials = await lab.compare(
      {
        instances,
        proxied: true,
        off: ['hotKeys', 'jitter', 'gate'],
        env: { CACHE_TTL_MS: String(TTL_MS), CACHE_STRATEGY: 'mutex' },
      },
      lab.size([...VARIANTS, LOGICAL_EXPIRY], VARIANTS),
      (stack) => stampede(stack, { ids, readers, ttlMs: TTL_MS, loadMs: LOAD_MS }),
    );

    const [none, singleFlight, lease] = trials;
    const table = tabulate(trials, { loads: 'Queries at MySQL', waitMs: 'Median wait, ms' });
    table.rows[2]!.tone = 'on';
    return {
      method:
        `A cached product expires, and ${readers} readers ask ${instances} instances for it at ` +
        `once, while a proxy holds MySQL’s reply for ${LOAD_MS} ms. Each figure is the median of ` +
        `${ids.length} such crowds. Hot-key refresh and jitter are off, so that the key does ` +
        'expire, and so is the gate, whose batches would merge the loads.',
      table,
      charts: [
        {
          kind: 'bars',
          name: 'hot-key',
          title: 'One product expires under a crowd',
          subtitle: `${readers} readers on ${instances} instances; a load takes ${LOAD_MS} ms`,
          ...table,
        },
      ],
      checks: [
        {
          figure: 'Loads of the product',
          limit: instances,
          ...between(none, singleFlight, 'loads'),
        },
        {
          figure: 'Loads of the product',
          limit: 1,
          ...between(singleFlight, lease, 'loads'),
        },
      ],
    };
  },
};
