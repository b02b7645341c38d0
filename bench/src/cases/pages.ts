import { type Instance, quantile, runBreakwater, type Stack, waitFor } from '../breakwater.js';
import { breakwater, start } from '../contenders.js';
import { print, spread, verdict } from '../race.js';
import type { Case, Settings } from '../settings.js';
import { withStack } from '../with-stack.js';

const PRODUCTS = 1_000_000;
/** The seed puts every eighth product into it. */
const CATEGORY = 'kitchen';
const DEPTH = 120_000;
const READS_PER_ROUND = 40;
/** Every copy expires at once, so each read loads its ids and all its products. */
const ALWAYS_COLD = {
  CACHE_TTL_MS: '1',
  CACHE_TTL_JITTER_MS: '0',
  CACHE_GRACE_MS: '0',
  NEW_PAGES_PER_SECOND: '1000000',
};
const ORDERS = { id: 'id', price: 'price, id', '-price': 'price DESC, id DESC' };

export const pages: Case = {
  name: 'pages',
  title: `a cold page of 20, first and ${DEPTH.toLocaleString('en')} deep in a category of 1,000,000 products`,
  run: (settings) =>
    withStack({ mysqlUrl: settings.mysqlUrl, products: 0 }, async (stack) => {
      await runBreakwater(['seed', '--count', String(PRODUCTS)], {
        DATABASE_URL: stack.database.url,
      });
      const instance = await start(stack, breakwater('Breakwater'), ALWAYS_COLD);
      await waitFor(() => instance.logs.includes('Built the product filter'), {
        timeoutMs: 300_000,
      });
      for (const [sort, order] of Object.entries(ORDERS)) {
        const first = `/products?category=${CATEGORY}&sort=${sort}`;
        const deep = `${first}&after=${await cursorAtDepth(stack, order)}`;
        await compareCold(instance, `by ${sort}`, [first, deep], settings);
      }
    }),
};

async function cursorAtDepth({ database }: Stack, order: string): Promise<string> {
  const [row] = await database.query<{ id: number; price: string }>(
    `SELECT id, price FROM products WHERE category = ? ORDER BY ${order} LIMIT 1 OFFSET ?`,
    [CATEGORY, DEPTH],
  );
  return order === 'id' ? String(row!.id) : `${row!.price}_${row!.id}`;
}

async function compareCold(
  instance: Instance,
  label: string,
  [first, deep]: [string, string],
  { rounds }: Settings,
): Promise<void> {
  const round = async (): Promise<{ first: number; deep: number }> => {
    const times = { first: [] as number[], deep: [] as number[] };
    for (let read = 0; read < READS_PER_ROUND; read++) {
      times.first.push(await timeCold(instance, first));
      times.deep.push(await timeCold(instance, deep));
    }
    return { first: quantile(times.first, 0.5), deep: quantile(times.deep, 0.5) };
  };
  // Untimed, for the compiler.
  await round();
  const medians = [];
  while (medians.length < rounds) medians.push(await round());

  for (const page of ['first', 'deep'] as const) {
    const times = medians.map((median) => median[page]);
    print(`${label}, ${page}`, `${spread(times, 2)} ms`);
  }
  const ratios = medians.map((median) => median.deep / median.first);
  verdict(
    `${label}, deep / first`,
    spread(ratios, 2),
    'at most 1.25',
    quantile(ratios, 0.5) <= 1.25,
  );
}

async function timeCold(instance: Instance, path: string): Promise<number> {
  const startedAt = performance.now();
  const reply = await instance.http.get(path);
  const tookMs = performance.now() - startedAt;
  const status = String(reply.headers['cache-status']);
  const isFull = reply.status === 200 && reply.json<{ items: unknown[] }>().items.length === 20;
  if (isFull && status.endsWith('detail=origin; ids=origin')) return tookMs;
  throw new Error(`${path} was not a full, cold page: ${reply.status}, ${status}`);
}
