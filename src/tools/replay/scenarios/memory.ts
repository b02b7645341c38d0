import { closedLoop, summarise } from '../../rig/index.js';
import { atLeast, atMost, noted, type Scenario } from '../scenario.js';

const IDS = 1_000_000;
/** Several times what the local cache holds. */
const PRODUCTS = 300_000;
/** Shares no factor with `IDS`, so it visits every id once, and mixes the missing with the rest. */
const STRIDE = 618_033;

export const memory: Scenario = {
  name: 'memory',
  title: 'a million different ids through one instance, of which 300,000 exist',
  stack: { instances: 1, products: PRODUCTS },
  async run(stack) {
    const instance = stack.instance();
    const before = await instance.residentBytes();
    const samples = await closedLoop({
      concurrency: 64,
      count: IDS,
      send: (index) => instance.read(((index * STRIDE) % IDS) + 1),
    });
    const { 200: found = 0, 404: missing = 0 } = summarise(samples).statuses;
    return [
      // An instance that refused the work would need little memory for it.
      atLeast('answered 200', found, PRODUCTS * 0.999),
      atLeast('answered 404', missing, (IDS - PRODUCTS) * 0.999),
      noted('resident before', before / 1e6, ' MB'),
      atMost('peak resident', (await instance.residentBytes('VmHWM')) / 1e6, 300, ' MB'),
    ];
  },
};
