import { mostInAnySecond, openLoop, summarise } from '../../rig/index.js';
import { answered, atMost, noted, type Scenario } from '../scenario.js';

/** Fifteen seconds' worth, each read once. */
const PRODUCTS = 12_000;

export const originLimit: Scenario = {
  name: 'origin-limit',
  title: 'ORIGIN_MAX_QPS=100, 3 instances, Redis dead, 800 cold reads/s',
  stack: { instances: 3, products: PRODUCTS, env: { ORIGIN_MAX_QPS: '100' } },
  async run(stack) {
    const log = await stack.countQueries();
    await stack.redis.kill();
    const samples = await openLoop({
      perSecond: 800,
      count: PRODUCTS,
      send: (index) => stack.instance(index).read(index + 1),
    });
    const summary = summarise(samples);
    return [
      atMost('product queries in the busiest second', mostInAnySecond(await log.reads()), 110),
      ...answered(summary, 99),
      noted('p99', summary.p99Ms, ' ms'),
    ];
  },
};
