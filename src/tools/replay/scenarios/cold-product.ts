import { closedLoop, summarise } from '../../rig/index.js';
import { answered, atMost, type Scenario } from '../scenario.js';

export const coldProduct: Scenario = {
  name: 'cold-product',
  title: '300 concurrent reads of one cold product, on 3 instances',
  stack: { instances: 3, products: 100 },
  async run(stack) {
    const crowd = { concurrency: 300, count: 300 };
    // With their connections already open, the reads arrive together.
    await closedLoop({ ...crowd, send: (index) => stack.instance(index).http.get('/health/live') });
    const log = await stack.countQueries();
    const samples = await closedLoop({ ...crowd, send: (index) => stack.instance(index).read(7) });
    return [
      ...answered(summarise(samples), 100),
      atMost('loads at MySQL', (await log.loads()).length, 1),
    ];
  },
};
