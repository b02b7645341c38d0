import { Binlog } from '../../src/lib/index.js';
import { startApp } from '../support/app.js';
import { outboxDrained } from '../support/freshness.js';
import {
  atEndOfFile,
  describeOnMariadb,
  eventually,
  freshDatabase,
  privateMariadb,
  privateMysql,
  QueryLog,
  waitFor,
} from '../support/index.js';
import { idsInMysql, idsOf, idsSourceOf, LISTS, queryOf } from '../support/pages.js';
import { connectElsewhere } from '../support/host-database.js';

const STRONG = { 'Cache-Control': 'no-cache' };

function plainSqlOn(startServer) {
  let apps, database;
  const list = (app, query) => app.reader.get(`/products?${query}`).set(STRONG).expect(200);

  /** Runs the statements with every list cached, and waits until the binlog has recorded them. */
  async function write(statements) {
    await outboxDrained(database);
    for (const app of apps) {
      for (const query of [...LISTS.map(queryOf), 'category=bags', 'sku=plain', 'sku=other'])
        await list(app, query);
    }
    const recorded = () =>
      apps.reduce(
        (sum, { nest }) => sum + nest.get(Binlog).stats().events + nest.get(Binlog).stats().gaps,
        0,
      );
    const before = recorded();
    const session = await connectElsewhere({ uri: database.url, multipleStatements: true });
    await session.query(statements).finally(() => session.end());
    await waitFor(() => recorded() > before);
  }

  async function expectListsRight() {
    for (const app of apps) {
      for (const filter of LISTS) {
        const expected = (await idsInMysql(database, filter)).slice(0, 100);
        expect({ filter, ids: idsOf(await list(app, queryOf(filter))) }).toEqual({
          filter,
          ids: expected,
        });
      }
      for (const sku of ['plain', 'other']) {
        const rows = await database.query('SELECT id FROM products WHERE sku = ?', [sku]);
        expect(idsOf(await list(app, `sku=${sku}`))).toEqual(rows.map(({ id }) => String(id)));
      }
    }
  }

  beforeAll(async () => {
    database = await freshDatabase(await startServer());
    const env = { BINLOG: 'on', DISABLED_DEFENCES: 'hotKeys' };
    const first = await startApp({ database, env });
    apps = [first, await startApp({ database, redis: first.redis, env })];
    await first.create({ category: 'right', price: 5 });
    await first.create({ category: 'left', price: 5 });
    await waitFor(() => first.nest.get(Binlog).stats().state === 'current');
  });

  it.each([
    "INSERT INTO products (id, sku, name, category, price) VALUES (50, 'PLAIN', 'A', 'left', 9)",
    "UPDATE products SET category = 'Right' WHERE id = 50",
    'UPDATE products SET price = 4.99 WHERE id = 50',
    "UPDATE products SET status = 'archived', sku = 'Other' WHERE id = 50",
    'UPDATE products SET id = 51 WHERE id = 50',
    'DELETE FROM products WHERE id = 51',
  ])('shows in its lists, and leaves another category a hit: %s', async (statement) => {
    await write(statement);
    for (const app of apps) expect(idsSourceOf(await list(app, 'category=bags'))).toBe('local');
    await expectListsRight();
  });

  it('reloads no list for a change of stock or name', async () => {
    await write("UPDATE products SET stock = 7, name = 'New'");
    for (const filter of LISTS.filter(({ status }) => status !== 'archived')) {
      expect(idsSourceOf(await list(apps[0], queryOf(filter)))).toBe('local');
    }
  });

  it.each([
    [
      'an insert in a minimal row image',
      "SET binlog_row_image = MINIMAL; INSERT INTO products (id, sku, name, category, price) VALUES (60, 'plain', 'A', 'left', 1)",
    ],
    [
      'a move in a minimal row image',
      "SET binlog_row_image = MINIMAL; UPDATE products SET category = 'right' WHERE id = 60",
    ],
    [
      'a new price in a minimal row image',
      'SET binlog_row_image = MINIMAL; UPDATE products SET price = 999 WHERE id = 60',
    ],
    [
      'a category whose equals only MySQL knows',
      "UPDATE products SET category = 'Straße' WHERE id = 60",
    ],
    [
      'a write beside a recorded one',
      `BEGIN; UPDATE products SET category = 'left' WHERE id IN (60, 1);
      INSERT INTO breakwater_outbox (created_at, changes, tags) VALUES (UTC_TIMESTAMP(3), '[{"cache":"product","keys":["1"]}]', '["@unrelated"]'); COMMIT`,
    ],
    ['a table that is emptied', 'TRUNCATE products'],
  ])('shows in its lists: %s', async (_, statements) => {
    await write(statements);
    await expectListsRight();
  });

  it('shows a statement with too many rows to name, and reads a deep page of them without a scan', async () => {
    const rows = Array.from({ length: 10_001 }, (_, n) => `('S${n}', 'A', 'left', ${n % 50})`);
    await write(`INSERT INTO products (sku, name, category, price) VALUES ${rows.join()}`);
    await eventually(expectListsRight);

    const log = await QueryLog.start(database);
    for (const filter of ['category=left', 'category=left&status=active', 'status=active', '']) {
      for (const place of [
        'after=9000',
        'sort=price&after=45.00_9000',
        'sort=-price&after=5.00_9000',
      ]) {
        expect(idsOf(await list(apps[0], `${filter}&${place}`))).toHaveLength(20);
      }
    }

    // Sent again on a session of our own, whose counters no other work disturbs.
    const session = await connectElsewhere({ uri: database.url });
    atEndOfFile(() => session.end());
    // Until the server has counted the new rows, it takes the table for one that is quick to scan.
    await session.query('ANALYZE TABLE products');
    const queries = await log.queries('list');
    expect(queries.length).toBeGreaterThanOrEqual(12);
    for (const { sql } of queries) {
      await session.query('FLUSH STATUS');
      await session.query(sql);
      const [counts] = await session.query(
        "SHOW SESSION STATUS WHERE Variable_name IN ('Handler_read_next', 'Handler_read_prev', 'Handler_icp_attempts')",
      );
      const entriesRead = counts.reduce((sum, { Value }) => sum + Number(Value), 0);
      expect({ sql, isScan: entriesRead > 100 }).toEqual({ sql, isScan: false });
    }
  });
}

describe('plain SQL on MySQL', () => plainSqlOn(privateMysql));
describeOnMariadb('plain SQL on MariaDB', () => plainSqlOn(privateMariadb));
