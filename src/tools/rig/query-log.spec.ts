import { createConnection } from 'mysql2/promise';
import { atEndOfFile, freshDatabase } from '../../../test/support/index.js';
import { mostInAnySecond, QueryLog } from './query-log.js';

async function shop() {
  const database = await freshDatabase();
  await database.query('CREATE TABLE products (id INT PRIMARY KEY, price INT)');
  const connect = async () => {
    const connection = await createConnection(database.url);
    atEndOfFile(() => connection.end());
    return connection;
  };
  return { database, connect };
}

describe('QueryLog', () => {
  it('counts one database, on connections old and new, and not its own queries', async () => {
    const [ours, theirs] = [await shop(), await shop()];
    const old = await ours.connect();
    await old.query('SELECT * FROM products WHERE id = 0');
    const startedAt = Date.now();
    const log = await QueryLog.start(ours.database);
    await old.query('SELECT * FROM products WHERE id = 1');
    await (await ours.connect()).query('SELECT * FROM `products` WHERE `id` IN (2, 3)');
    await (await theirs.connect()).query('SELECT * FROM products WHERE id = 4');
    await ours.database.query('SELECT * FROM products WHERE id = 5');

    const loads = await log.loads();
    expect(loads.map(({ sql }) => sql.match(/\d/g).join())).toEqual(['1', '2,3']);
    expect(loads[0].atMs).toBeGreaterThanOrEqual(startedAt);
    expect(loads[1].atMs).toBeLessThan(Date.now() + 1);
    await log.reset();
    expect(await log.loads()).toEqual([]);
  });

  it('tells loads from the other product queries', async () => {
    const { database, connect } = await shop();
    const log = await QueryLog.start(database);
    const connection = await connect();
    for (const sql of [
      'SELECT MAX(id) FROM products',
      'SELECT id FROM products WHERE id > 0 ORDER BY id LIMIT 9',
      'SELECT id, price FROM products WHERE id > 0 ORDER BY id LIMIT 9',
      'START TRANSACTION',
      'SELECT * FROM products WHERE id = 1',
      'COMMIT',
      'SELECT * FROM products WHERE id = 1',
      'DELETE FROM products WHERE id = 1',
    ]) {
      await connection.query(sql);
    }
    const kinds = (await log.queries()).map(({ kind }) => kind);
    expect(kinds).toEqual(['highest', 'scan', 'list', 'write', 'load', 'write']);
  });

  it('finds the busiest second across the edge of a clock second', () => {
    const events = [0, 900, 950, 1050, 1100, 1900].map((atMs) => ({ atMs }));
    expect(mostInAnySecond(events)).toBe(4);
    expect(mostInAnySecond([])).toBe(0);
  });
});
