import { type Instance, waitFor } from '../breakwater.js';
import { BENTOCACHE, BREAKWATER, start } from '../contenders.js';
import { compare, race, type Runner } from '../race.js';
import type { Case } from '../settings.js';
import { withStack } from '../with-stack.js';
import { CACHE_TTL_MS } from './reads.js';

const PATH = '/products?category=kitchen&limit=20';
const ONE_TAG = { ...BENTOCACHE, name: 'bentocache, one tag' };
const MANY_TAGS = {
  ...BENTOCACHE,
  name: 'bentocache, a tag for each product',
  // Its own keys in Redis, or it would find the other's entry.
  env: { TAG_EACH_PRODUCT: 'yes', REDIS_KEY_PREFIX: 'many-tags' },
};

export const page: Case = {
  name: 'page',
  title: 'A warm page of 20 products',
  run: (settings) =>
    withStack({ mysqlUrl: settings.mysqlUrl, products: 1000 }, async (stack) => {
      const runners: Runner[] = [];
      for (const contender of [BREAKWATER, ONE_TAG, MANY_TAGS]) {
        const instance = await start(stack, contender, { CACHE_TTL_MS });
        runners.push({ name: contender.name, instance });
      }
      const body = await warmPage(runners[0]!.instance, PATH, 20);
      const rates = await race(runners, { paths: [PATH], body }, settings);
      compare(rates, BREAKWATER.name, ONE_TAG.name, 1.5);
      compare(rates, BREAKWATER.name, MANY_TAGS.name);
    }),
};

/** Gives the page's body, once the instance answers it from its own memory. */
export function warmPage({ http }: Instance, path: string, size: number): Promise<string> {
  return waitFor(async () => {
    const reply = await http.get(path);
    if (reply.detail === 'local' && reply.json<{ items: unknown[] }>().items.length === size)
      return reply.text;
    throw new Error(`${path} is not a full, warm page: ${reply.status}, ${reply.detail}`);
  });
}
