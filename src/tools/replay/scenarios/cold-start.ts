import { closedLoop, summarise } from '../../rig/index.js';
import { answered, atMost, noted, type Scenario } from '../scenario.js';

export const coldStart: Scenario = {
  name: 'cold-start',
  title: 'the first 30,000 requests, 64 at a time, on 2 cold instances',
  stack: { instances: 2 },
  async run(stack, trace) {
    const ids = Array.from({ length: 30_000 }, () => trace.next());
    const products = new Set(ids).size;
    const log = await stack.countQueries();
    const samples = await closedLoop({
      concurrency: 64,
      count: ids.length,
      send: (index) => stack.instance(index).read(ids[index]!),
    });
    return [
      ...answered(summarise(samples), 100),
      noted('different products', products),
      atMost('loads at MySQL', (await log.loads()).length, Math.floor(products / 4)),
    ];
  },
};
