import { startApp } from '../support/app.js';
import { hostDatabase } from '../support/host-database.js';
import { describeOnMariadb, freshDatabase, freshProxy, privateMariadb } from '../support/index.js';

describeOnMariadb('MariaDB with innodb_snapshot_isolation=ON', () => {
  let database, proxy, app, items;

  const sell = (on = app) => on.writer.post('/products/1/deductions').send({ quantity: 1 });
  const importAll = async () => (await app.writer.post('/products/bulk').send({ items })).status;

  beforeAll(async () => {
    database = await freshDatabase(
      await privateMariadb({ args: ['--innodb-snapshot-isolation=ON'] }),
    );
    proxy = await freshProxy(database.url);
    app = await startApp({ database, env: { DATABASE_URL: proxy.url, BINLOG: 'off' } });
    items = await database.query("SELECT sku, 'Imported' AS name, price FROM products");
  });
  beforeEach(() => database.query('UPDATE products SET stock = 100000'));

  it("runs a host's transaction again, whole, even if it caught ER_CHECKREAD", async () => {
    const { transactions } = await hostDatabase(database.url);
    const take = (id) => `UPDATE products SET stock = stock - 1 WHERE id = ${id}`;
    const stocks = 'SELECT stock FROM products WHERE id IN (2, 3, 4) ORDER BY id';
    const caught = [];
    await transactions.run(async ({ manager }) => {
      await manager.query(take(2));
      await manager.query(stocks);
      if (caught.length === 0) await database.query(take(3));
      await manager.query(take(3)).catch(({ code }) => caught.push(code));
      await manager.query(take(4));
    });

    expect(caught).toEqual(['ER_CHECKREAD']);
    expect((await database.query(stocks)).map(({ stock }) => 100_000 - stock)).toEqual([1, 2, 1]);
  });

  it('takes a bulk write that a sale has overtaken', async () => {
    // On the bulk write's own instance, the sale would wait for its turn.
    const other = await startApp({ database, redis: app.redis });
    const hold = proxy.holdRequest(/FOR UPDATE/, { after: /`sku` IN/ });
    const bulk = importAll();
    // The bulk write has taken its snapshot by now, and has not locked its rows yet.
    await hold.reached;
    await sell(other).expect(201);
    hold.release();

    expect(await bulk).toBe(200);
    const { body } = await app.reader.get('/products/1');
    expect(body).toMatchObject({ name: 'Imported', stock: 99_999 });
  });

  it('takes every bulk write beside a stream of sales', async () => {
    let isSelling = true;
    const buyers = [1, 2, 3].map(async () => {
      while (isSelling) await sell().expect(201);
    });
    const statuses = [];
    while (statuses.length < 20) statuses.push(await importAll());
    isSelling = false;
    await Promise.all(buyers);

    expect(statuses).toEqual(Array(20).fill(200));
  });
});
