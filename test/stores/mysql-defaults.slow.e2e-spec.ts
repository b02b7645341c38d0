import { Transactions } from '../../src/lib/index.js';
import { startApp } from '../support/app.js';
import { hostDatabase, onConnections, otherClient } from '../support/host-database.js';
import { eventually, freshDatabase, privateMysql } from '../support/index.js';

const READ = 'SELECT n FROM counters WHERE id = 1';
const add = (id) => `UPDATE counters SET n = n + 1 WHERE id = ${id}`;

let server, database, other;

const counters = async () => (await other('SELECT n FROM counters ORDER BY id')).map(({ n }) => n);

beforeAll(async () => {
  server = await privateMysql();
  database = await freshDatabase(server);
  other = await otherClient(database.url);
  await other('CREATE TABLE counters (id INT PRIMARY KEY, n INT NOT NULL)');
});
beforeEach(() => other('REPLACE INTO counters VALUES (1, 0), (2, 0), (3, 0), (4, 0)'));
afterEach(() => other('ROLLBACK'));

describe.each([
  ['autocommit=0', 'SET GLOBAL autocommit = 0'],
  ['READ UNCOMMITTED', 'SET GLOBAL TRANSACTION ISOLATION LEVEL READ UNCOMMITTED'],
  ['completion_type=CHAIN', "SET GLOBAL completion_type = 'CHAIN'"],
])('a server with %s', (_, setDefault) => {
  let host;

  beforeAll(() => other(setDefault));
  afterAll(async () => {
    await other("SET GLOBAL autocommit = 1, GLOBAL completion_type = 'NO_CHAIN'");
    await other('SET GLOBAL TRANSACTION ISOLATION LEVEL REPEATABLE READ');
  });
  beforeEach(async () => {
    host = await hostDatabase(database.url, { poolSize: 3 });
  });
  afterEach(() => host.close());

  it('gives reads the latest committed rows, and only those', async () => {
    // With autocommit off, this leaves an old snapshot open on every connection.
    await onConnections(host.dataSource, 3, READ);
    for (const n of [1, 2, 3]) {
      await other(add(1));
      await other('START TRANSACTION');
      await other('UPDATE counters SET n = -1 WHERE id = 1');
      expect(await host.mysql.read(READ)).toEqual([{ n }]);
      // A loader of the host's own asks the DataSource, on any of its connections.
      expect(await onConnections(host.dataSource, 3, READ)).toEqual([{ n }, { n }, { n }]);
      await other('ROLLBACK');
    }
  });

  it('commits writes, and leaves no transaction open after them', async () => {
    await host.mysql.write(add(2));
    expect(await counters()).toEqual([0, 1, 0, 0]);
    await host.transactions.run(({ manager }) => manager.query(add(3)));
    await host.mysql.read(READ);
    await other(add(1));

    expect(await host.mysql.read(READ)).toEqual([{ n: 1 }]);
    expect(await counters()).toEqual([1, 1, 1, 0]);
  });

  it('reads and writes rightly on a pool that resets each connection that comes back', async () => {
    const { mysql } = await hostDatabase(database.url, { extra: { resetOnRelease: true } });
    for (const n of [1, 2, 3]) {
      await mysql.write(add(2));
      await other('START TRANSACTION');
      await other(add(1));
      expect(await mysql.read(READ)).toEqual([{ n: 0 }]);
      await other('ROLLBACK');
      expect(await counters()).toEqual([0, n, 0, 0]);
    }
  });

  it('changes nothing for the service', async () => {
    const products = await freshDatabase(server);
    const client = await otherClient(products.url);
    const app = await startApp({ database: products, env: { BINLOG: 'off' } });
    await client('START TRANSACTION');
    await client("UPDATE products SET name = 'Never committed' WHERE id = 1");
    expect((await app.reader.get('/products/1')).body.name).not.toBe('Never committed');
    await client('ROLLBACK');
    await app.writer.patch('/products/1').send({ name: 'New' }).expect(200);

    expect((await app.reader.get('/products/1')).body.name).toBe('New');
    expect(await client('SELECT id FROM breakwater_instances')).toHaveLength(1);
    await eventually(async () =>
      expect(await client('SELECT 1 FROM breakwater_outbox')).toEqual([]),
    );
    await app.nest.close();
  });
});

it("the service's transactions take no read locks, on a server with SERIALIZABLE", async () => {
  await other('SET GLOBAL TRANSACTION ISOLATION LEVEL SERIALIZABLE');
  const app = await startApp({ database: await freshDatabase(server) });
  await other('SET GLOBAL TRANSACTION ISOLATION LEVEL REPEATABLE READ');

  const [{ Value }] = await app.nest
    .get(Transactions)
    .run((tx) => tx.query("SHOW VARIABLES LIKE '%_isolation'"))
    .then((rows) => rows.filter((row) => /^(tx|transaction)_/.test(row.Variable_name)));

  expect(Value).toBe('REPEATABLE-READ');
});
