import { closedLoop, productsLoaded, summarise } from '../../rig/index.js';
import { atLeast, atMost, noted, type Scenario } from '../scenario.js';

const IDS = 10_000;

export const missingIds: Scenario = {
  name: 'missing-ids',
  title: '10,000 different missing ids, on 2 instances',
  stack: { instances: 2 },
  async run(stack, trace) {
    const log = await stack.countQueries();
    const samples = await closedLoop({
      concurrency: 16,
      count: IDS,
      send: (index) => stack.instance(index).read(trace.highestId + 1 + index),
    });
    const loads = await log.loads();
    return [
      atLeast('answered 404', summarise(samples).statuses[404] ?? 0, IDS),
      atMost('ids that reached MySQL', productsLoaded(loads).length, 30),
      noted('loads at MySQL', loads.length),
    ];
  },
};
