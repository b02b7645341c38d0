import { setTimeout as sleep } from 'node:timers/promises';
import { readDatabaseConfig } from '../../src/service/config/index.js';
import { migrate } from '../../src/service/database/migrate.js';
import { seed } from '../../src/service/database/seed.js';
import { isUnavailable } from '../../src/lib/index.js';
import { startApp } from '../support/app.js';
import { hostDatabase, onConnections, otherClient } from '../support/host-database.js';
import { eventually, freshDatabase, privateMysql, waitFor } from '../support/index.js';

const POOL_SIZE = 10;
const UPDATE = 'UPDATE products SET stock = stock + 1 WHERE id = 5';

describe("other clients' locks in MySQL", () => {
  let server, app, locker, watcher;

  /** The statements that run or wait in the server, in one database. */
  const running = (pattern, { name } = app.database) =>
    watcher(
      'SELECT time AS seconds FROM information_schema.processlist WHERE db = ? AND info REGEXP ?',
      [name, pattern],
    );
  const deduct = (id) => app.writer.post(`/products/${id}/deductions`).send({ quantity: 1 });

  /** Each takes a lock, and gives the way to release it. */
  const LOCKS = {
    'an ALTER that waits behind an open transaction': async () => {
      await locker('START TRANSACTION');
      await locker('SELECT 1 FROM products LIMIT 1');
      const alter = (await otherClient(app.database.url))("ALTER TABLE products COMMENT 'altered'");
      await waitFor(async () => (await running('^ALTER')).length > 0);
      return () => locker('ROLLBACK').then(() => alter);
    },
    'the global read lock of a backup': async () => {
      await locker('FLUSH TABLES WITH READ LOCK');
      return () => locker('UNLOCK TABLES');
    },
    'a locked row': async () => {
      await locker('START TRANSACTION');
      await locker('SELECT 1 FROM products WHERE id = 5 FOR UPDATE');
      return () => locker('ROLLBACK');
    },
  };

  beforeAll(async () => {
    server = await privateMysql();
    const env = { DATABASE_POOL_SIZE: String(POOL_SIZE), BINLOG: 'off' };
    app = await startApp({ database: await freshDatabase(server), products: 100, env });
    locker = await otherClient(app.database.url);
    watcher = await otherClient(server.url);
  });

  it.each(Object.keys(LOCKS))("leave none of a host's statements behind: %s", async (lock) => {
    const { mysql, transactions, close } = await hostDatabase(app.database.url);
    const release = await LOCKS[lock]();
    try {
      const [write, transaction] = await Promise.allSettled([
        mysql.write(UPDATE),
        transactions.run(({ manager }) => manager.query(UPDATE)),
      ]);

      expect(isUnavailable(write.reason)).toBe(true);
      expect(transaction.reason).toMatchObject({ code: 'database-unavailable' });
      await eventually(async () => expect(await running('stock \\+ 1')).toEqual([]));
    } finally {
      await release();
      await close();
    }
  });

  it("never make more of a host's threads wait than its pool has connections", async () => {
    const { mysql, close } = await hostDatabase(app.database.url, { poolSize: 3 });
    const release = await LOCKS['a locked row']();
    try {
      // The server waits for a row for longer than we wait for a single write.
      for (let round = 0; round < 2; round++) {
        const writes = Promise.allSettled([1, 2, 3].map(() => mysql.write(UPDATE)));
        await waitFor(async () => (await running('stock \\+ 1')).length >= 3);
        await writes;
        expect((await running('stock \\+ 1')).length).toBeLessThanOrEqual(3);
      }
    } finally {
      await release();
      await close();
    }
  });

  it('let nothing of a transaction commit after its caller was told that it failed', async () => {
    const { transactions, mysql, close } = await hostDatabase(app.database.url);
    const release = await LOCKS['a locked row']();
    const late = mysql.lend(500, (connection) =>
      connection.manager.transaction(async (manager) => {
        await manager.query("UPDATE products SET name = 'Late' WHERE id = 6");
        await manager.query(UPDATE);
      }),
    );
    await expect(late).rejects.toThrow('took more than');
    await release();

    const { result } = await transactions.run(({ manager }) =>
      manager.query("SELECT id FROM products WHERE id = 6 AND name = 'Late' FOR UPDATE"),
    );
    expect(result).toEqual([]);
    await close();
  });

  it("are waited for as long as ever by the host's own statements", async () => {
    const { dataSource, mysql, transactions } = await hostDatabase(app.database.url, {
      poolSize: 3,
    });
    const limits = 'SELECT @@lock_wait_timeout AS tables, @@innodb_lock_wait_timeout AS rowLocks';
    const before = await onConnections(dataSource, 3, limits);
    await mysql.write(UPDATE);
    await expect(transactions.run(({ manager }) => manager.query('DO nothing'))).rejects.toThrow(
      'nothing',
    );

    expect(await onConnections(dataSource, 3, limits)).toEqual(before);
  });

  it("never make more of the service's threads wait than its pool allows", async () => {
    const release = await LOCKS['the global read lock of a backup']();
    const writes = [];
    let most = 0;
    try {
      // Long enough for two rounds of transactions to reach their deadline.
      for (let id = 21; id <= 80; id++) {
        writes.push(deduct(id).then(({ status }) => status));
        await sleep(100);
        most = Math.max(most, (await running('^\\s*(UPDATE|INSERT|DELETE)|FOR UPDATE')).length);
      }
      await app.reader.get('/products/99').expect(200);
    } finally {
      await release();
    }

    expect(most).toBeGreaterThan(0);
    expect(most).toBeLessThanOrEqual(POOL_SIZE);
    expect(new Set(await Promise.all(writes))).toEqual(new Set([201, 503]));
  });

  it('are waited for by migrate and seed', async () => {
    const [empty, migrated] = [await freshDatabase(server), await freshDatabase(server)];
    const configOf = ({ url }) => readDatabaseConfig({ DATABASE_URL: url });
    await migrate(configOf(migrated));
    const release = await LOCKS['the global read lock of a backup']();
    const both = Promise.all([migrate(configOf(empty)), seed(configOf(migrated), 3)]);
    const hasWaitedLong = async (database) =>
      (await running('.', database)).some((thread) => thread.seconds >= 3);
    await Promise.race([
      both,
      waitFor(async () => (await hasWaitedLong(empty)) && hasWaitedLong(migrated)),
    ]).finally(release);

    expect(await both).toEqual([expect.arrayContaining([expect.any(String)]), { kind: 'seeded' }]);
  });

  it("give one product's writes one slot, and leave the others to other products", async () => {
    const release = await LOCKS['a locked row']();
    const blocked = [
      ...Array.from({ length: 20 }, () => deduct(5)),
      app.writer.patch('/products/5').send({ name: 'Late' }),
    ].map((request) => request.then(({ status }) => status));
    try {
      await waitFor(async () => (await running('id`? (=|IN) \\(?5\\b')).length > 0);
      for (const id of [11, 12, 13, 14, 15]) {
        await deduct(id).expect(201);
        expect((await running('id`? (=|IN) \\(?5\\b')).length).toBeLessThanOrEqual(1);
      }
    } finally {
      await release();
    }

    expect(await Promise.all(blocked)).toContain(201);
  });

  it('hold one slot for all the baskets and cancels that name a locked product', async () => {
    await app.database.query("UPDATE products SET stock = 100, status = 'active'");
    const checkOut = (...ids) =>
      app.writer.post('/deductions').send(ids.map((productId) => ({ productId, quantity: 1 })));
    const sold = [];
    for (let id = 81; id <= 90; id++) sold.push((await checkOut(5, id)).headers.location);
    const release = await LOCKS['a locked row']();
    const waitingForFive = async () => (await running('[( ]5[,)].*FOR UPDATE')).length;
    const blocked = [checkOut(5, 100).then(({ status }) => status)];
    try {
      await waitFor(waitingForFive);
      const more = [
        ...[1, 2, 3, 4, 6, 7, 8, 9].map((id) => checkOut(id, 5)),
        ...sold.map((path) => app.writer.delete(path)),
        ...Array.from({ length: 10 }, () =>
          app.writer.patch('/products/bulk').send([{ sku: 'BW-00000005', price: 1 }]),
        ),
      ];
      blocked.push(...more.map((request) => request.then(({ status }) => status)));
      // Each of these products is in a basket that waits.
      for (const id of [1, 2, 3, 4]) {
        await checkOut(id, 80 + id).expect(201);
        expect(await waitingForFive()).toBeLessThanOrEqual(1);
      }
    } finally {
      await release();
    }

    expect(await Promise.all(blocked)).toEqual(expect.arrayContaining([201, 204]));
  });
});
