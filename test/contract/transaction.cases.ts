import { waitFor } from '../support/index.js';
import type { Fleet } from './fleet.js';

const RENAME = 'UPDATE items SET name = ? WHERE id = ?';
const DUPLICATE = "INSERT INTO items (id, name) VALUES (?, 'twice')";
const ignore = () => undefined;

/** Promise 7: the database decides, and `Transactions.run` tells truly what it decided. */
export function transactionCases(current: () => Fleet): void {
  it('sells each unit of stock once, with or without Redis', async () => {
    const fleet = current();
    const [id] = await fleet.newItems(1);
    const sell = (instance) =>
      instance.transact(async (sql, tx) => {
        const [{ stock }] = await sql('SELECT stock FROM items WHERE id = ? FOR UPDATE', [id]);
        if (stock === 0) return false;
        await sql('UPDATE items SET stock = ? WHERE id = ?', [stock - 1, id]);
        tx.invalidate('item', id);
        return true;
      });
    const buyers = Array.from({ length: 8 }, () => [fleet.a, fleet.withoutRedis]).flat();
    expect((await Promise.all(buyers.map(sell))).filter(Boolean)).toHaveLength(10);
  });

  it('runs a transaction again after a deadlock, even one that it caught', async () => {
    const fleet = current();
    const ids = await fleet.newItems(2);
    let attempts = 0;
    let firstLocks = 0;
    const takeOneOfEach = (instance, [first, second]) =>
      instance.transact(async (sql) => {
        const take = (id) => sql('UPDATE items SET stock = stock - 1 WHERE id = ?', [id]);
        attempts++;
        await take(first);
        firstLocks++;
        await waitFor(() => firstLocks >= 2);
        await take(second).catch(ignore);
      });
    await Promise.all([takeOneOfEach(fleet.a, ids), takeOneOfEach(fleet.b, ids.toReversed())]);

    expect(attempts).toBeGreaterThan(2);
    const rows = await fleet.database.query('SELECT stock FROM items WHERE id IN (?, ?)', ids);
    expect(rows).toEqual([{ stock: 8 }, { stock: 8 }]);
  });

  it('commits the rest when a savepoint fails and the caller catches that', async () => {
    const fleet = current();
    const [kept, undone] = await fleet.newItems(2);
    await fleet.a.transact(async (sql, tx) => {
      const savepoint = tx.transaction(async () => {
        await sql(RENAME, ['new', undone]);
        await sql(DUPLICATE, [undone]);
      });
      await expect(savepoint).rejects.toThrow(/duplicate/i);
      await sql(RENAME, ['new', kept]);
    });
    expect([await fleet.nameOf(kept), await fleet.nameOf(undone)]).toEqual(['new', 'old']);
  });

  // MySQL undoes only the statement. PostgreSQL undoes all, and answers COMMIT with no error.
  it.each([
    ['a transaction', (_tx, work) => work()],
    ['a savepoint', (tx, work) => tx.transaction(work)],
  ])('tells what became of %s that caught the error of its last statement', async (_, inside) => {
    const fleet = current();
    const [id] = await fleet.newItems(1);
    const outcome = await fleet.a
      .transact((sql, tx) =>
        inside(tx, async () => {
          await sql(RENAME, ['new', id]);
          await sql(DUPLICATE, [id]).catch(ignore);
        }),
      )
      .then(() => 'committed', String);

    expect([outcome, await fleet.nameOf(id)]).toEqual(
      fleet.database.dialect === 'mysql'
        ? ['committed', 'new']
        : [expect.stringMatching(/duplicate key/), 'old'],
    );
  });
}
