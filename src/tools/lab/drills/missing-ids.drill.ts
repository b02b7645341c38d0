import { tabulate } from '../charts/chart.js';
import { checkOf, type Drill } from '../drill.js';
import { figure } from '../format.js';
import { LASTING_TRUST } from '../lab.js';
import { closedLoop, productsLoaded, type Reply, type Stack } from '../../rig/index.js';
import { requireAnswers } from '../../scenarios/index.js';

const REPEATED_IDS = 20;

export const missingIds: Drill = {
  name: 'missing-ids',
  title: 'Ids that do not exist',
  problem:
    'A cache has nothing to store for an id that does not exist, so every request for such an ' +
    'id goes to MySQL.',
  guide: 'penetration',
  async run(lab) {
    const count = lab.size(3000, 500);
    const firstMissing = lab.settings.products + 1;

    const reachingMysql = async (stack: Stack, idOf: (n: number) => number): Promise<number> => {
      const log = await stack.countQueries();
      const send = (n: number): Promise<Reply> => stack.instance().read(idOf(n));
      requireAnswers(await closedLoop({ concurrency: REPEATED_IDS, count, send }), 404);
      return productsLoaded(await log.loads()).length;
    };
    const trials = await lab.compare(
      { instances: 1, off: ['hotKeys'], env: LASTING_TRUST },
      [
        { label: 'No defence', off: ['cacheAbsent', 'bloomFilter'] },
        { label: 'Absent markers', off: ['bloomFilter'] },
        { label: 'Markers and Bloom filter', off: [] },
      ],
      async (stack) => ({
        repeated: await reachingMysql(stack, (n) => firstMissing + (n % REPEATED_IDS)),
        different: await reachingMysql(stack, (n) => firstMissing + REPEATED_IDS + n),
      }),
    );

    const [none, markers, filter] = trials;
    const table = tabulate(trials, {
      repeated: `The same ${REPEATED_IDS} ids`,
      different: 'All different ids',
    });
    return {
      method:
        `One instance gets ${figure(count)} requests for the same ${REPEATED_IDS} missing ids, ` +
        `then ${figure(count)} for ids that all differ. The figures are the ids that MySQL was ` +
        'asked for. Hot-key refresh is off, since it would add loads of its own.',
      table,
      charts: [
        {
          kind: 'bars',
          oneScale: true,
          name: 'missing-ids',
          title: 'Missing ids that reach MySQL',
          subtitle: `Out of ${figure(count)} requests of each kind`,
          ...table,
        },
      ],
      checks: [
        checkOf(none, markers, 'repeated', {
          figure: 'Repeated missing ids that reach MySQL',
          limit: count / 5,
          defence: 'cacheAbsent',
          failure: (n) =>
            `With no defence, ${n} of ${figure(count)} requests for the same few ids reached MySQL.`,
        }),
        checkOf(markers, filter, 'different', {
          figure: 'Different missing ids that reach MySQL',
          limit: count / 5,
          defence: 'bloomFilter',
          failure: (n) =>
            `Markers do not help when every id is new: ${n} of ${figure(count)} reached MySQL.`,
        }),
      ],
    };
  },
};
