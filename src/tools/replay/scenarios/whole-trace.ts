import { closedLoop, summarise } from '../../rig/index.js';
import { answered, noted, type Scenario } from '../scenario.js';

export const wholeTrace: Scenario = {
  name: 'whole-trace',
  title: 'every request of the trace, 16 at a time, on 2 instances',
  stack: { instances: 2 },
  async run(stack, trace) {
    const log = await stack.countQueries();
    const samples = await closedLoop({
      concurrency: 16,
      count: trace.length,
      send: (index) => stack.instance(index).read(trace.next()),
    });
    const summary = summarise(samples);
    return [
      ...answered(summary, 100),
      ...Object.entries(summary.details).map(([layer, count]) => noted(`from ${layer}`, count)),
      noted('loads at MySQL', (await log.loads()).length),
      noted('p99', summary.p99Ms, ' ms'),
    ];
  },
};
