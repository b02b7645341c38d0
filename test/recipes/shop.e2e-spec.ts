import {
  AddChangeLog1798300000000,
  CreateBreakwaterTables1766620800000,
  installTriggers,
} from '../../src/lib/index.js';
import { connectToBooks, startBooksApp } from '../support/books-app.js';
import { stopApps } from '../support/host-app.js';
import { eventually, freshDatabase, freshRedis } from '../support/index.js';
import { cheapest, cheapestIds, ranking } from './list.recipe.js';
import { brands, itemCache, items } from './relation.recipe.js';
import { Brand, Item } from './shop.js';
import { currentTenant, options, priceCache, Reports, stock } from './tenant.recipe.js';

const [entities, tables] = [
  [Brand, Item],
  [items, brands, ranking, stock],
];
let app, manager;

beforeEach(async () => {
  const [database, redis] = await Promise.all([freshDatabase(), freshRedis()]);
  const migrations = [CreateBreakwaterTables1766620800000, AddChangeLog1798300000000];
  const setUp = await connectToBooks(database.url, {
    entities,
    synchronize: true,
    migrations,
    migrationsRun: true,
  });
  await setUp.query("INSERT INTO brands VALUES (1, 'first'), (2, 'second')");
  await setUp.query(`INSERT INTO items (id, tenant, category, price, stock, brandId)
    VALUES (1, 'red', 'pans', 30, 5, 1), (2, 'red', 'pans', 20, 5, 2), (3, 'blue', 'mugs', 10, 5, 2)`);
  await installTriggers(setUp, tables);
  await setUp.destroy();
  const declarations = [...tables, itemCache, cheapestIds, priceCache];
  app = await startBooksApp({ database, redis }, declarations, {
    entities,
    providers: [Reports],
    ...options,
  });
  ({ manager } = app.dataSource);
});
afterEach(stopApps);

it('caches a relation: a new name for a brand reloads only the items of that brand', async () => {
  await app.warm(itemCache, 1, 2, 99);

  await manager.update(Brand, 1, { name: 'renamed' });

  expect(await eventually(() => app.ask(itemCache, 1))).toMatchObject([
    { brand: { name: 'renamed' } },
    'miss',
  ]);
  for (const id of [2, 99]) expect((await app.ask(itemCache, id))[1]).toBe('hit');
});

it('caches a list: a sale shows without reloading it, and a new price reorders it', async () => {
  const page = () => eventually(() => cheapest(app.caches, 'pans'));
  await app.warm(cheapestIds, 'pans');

  await manager.decrement(Item, { id: 2 }, 'stock', 1);
  expect(await app.ask(cheapestIds, 'pans')).toEqual([[2, 1], 'hit']);
  expect(await page()).toMatchObject([{ id: 2, stock: 4 }, { id: 1 }]);

  await manager.update(Item, 1, { price: 5 });
  expect(await page()).toMatchObject([{ id: 1 }, { id: 2 }]);
});

it('caches by tenant: nobody gets the rows or the count of another', async () => {
  const askAs = (tenant) =>
    currentTenant.run(tenant, () =>
      eventually(() =>
        Promise.all([
          app.caches.get(priceCache, { tenant, id: 1 }),
          app.app.get(Reports).countItems(),
        ]),
      ),
    );
  const askAll = () => Promise.all(['red', 'blue', 'red', 'blue'].map(askAs));
  const [red, blue] = [
    [30, 2],
    [undefined, 1],
  ];

  expect([await askAll(), await askAll()].flat()).toEqual([
    red,
    blue,
    red,
    blue,
    red,
    blue,
    red,
    blue,
  ]);
  await manager.delete(Item, 3);
  expect(await askAs('blue')).toEqual([undefined, 0]);
});
