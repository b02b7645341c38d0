import { randomUUID } from 'node:crypto';
import { tabulate } from '../charts/chart.js';
import { checkOf, type Drill } from '../drill.js';
import type { Reply, Stack } from '../../rig/index.js';
import { joinCachedPage } from '../../scenarios/index.js';
import { STALENESS_COLUMNS, stalenessChart, stalenessTone } from './staleness-chart.js';

/** So few that a whole category fits on one page. */
const PRODUCTS = 80;

export const staleList: Drill = {
  name: 'stale-list',
  title: 'A cached page misses a new product',
  problem:
    'A write deletes the copy of the product that it changed. It does not know the keys of the ' +
    'cached pages on which that product now belongs, so those pages stay as they were.',
  guide: 'stale-lists',
  async run(lab) {
    // A database of its own, since other drills count on the ids past the last being missing.
    const small = await lab.annex(PRODUCTS);
    const trials = await small.compare(
      { instances: 2, off: ['hotKeys'] },
      [
        { label: 'Keys alone', off: ['dependencies'] },
        { label: 'Dependencies', off: [] },
      ],
      async (stack) => ({
        created: await joinCachedPage(stack, 'bags', () => createIn(stack, 'bags')),
        moved: await joinCachedPage(stack, 'kitchen', () => moveTo(stack, 'kitchen')),
      }),
    );

    const rows = trials
      .flatMap(({ label, created, moved }) => [
        { ...created, label: `${label}, a product is created` },
        { ...moved, label: `${label}, a product is moved in` },
      ])
      .map((row) => ({ ...row, tone: stalenessTone(row) }));
    const [keysCreated, keysMoved, created, moved] = rows;
    return {
      method:
        'Two instances have a category’s page cached. One of them creates a product in that ' +
        'category, and both are then asked for the page until past the staleness bound. The same ' +
        'is done with a product that moves in from another category. With keys alone, the deletes, ' +
        'the outbox and the log check are all still on. Hot-key refresh, the auditor and the ' +
        'binlog are off, since each could repair the page.',
      table: tabulate(rows, STALENESS_COLUMNS),
      charts: [
        stalenessChart('stale-list', 'A product joins a category whose page is cached', rows),
      ],
      checks: [
        checkOf(keysCreated, created, 'oldPastBound', {
          figure: 'Pages without a new product',
          limit: 0,
          defence: 'dependencies',
          failure: (n) =>
            `With keys alone, ${n} of ${keysCreated!.readsPastBound} pages read past the staleness bound lacked the new product.`,
        }),
        checkOf(keysMoved, moved, 'oldPastBound', {
          figure: 'Pages without a product that moved in',
          limit: 0,
          defence: 'dependencies',
          failure: (n) =>
            `With keys alone, ${n} of ${keysMoved!.readsPastBound} pages read past the staleness bound lacked the moved product.`,
        }),
      ],
    };
  },
};

function createIn(stack: Stack, category: string): Promise<Reply> {
  const product = { sku: randomUUID(), name: 'New', price: '9.99', category };
  return stack.instance().http.send('POST', '/products', product);
}

async function moveTo(stack: Stack, category: string): Promise<Reply> {
  const sql = 'SELECT id FROM products WHERE category <> ? LIMIT 1';
  const [outsider] = await stack.database.query<{ id: number }>(sql, [category]);
  return stack.instance().patch(outsider!.id, { category });
}
