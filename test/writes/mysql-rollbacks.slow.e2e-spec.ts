import { hostDatabase, otherClient, raise } from '../support/host-database.js';
import { freshDatabase, privateMysql } from '../support/index.js';

const add = (id) => `UPDATE counters SET n = n + 1 WHERE id = ${id}`;

let server, database, other;

const counters = async () => (await other('SELECT n FROM counters ORDER BY id')).map(({ n }) => n);

beforeAll(async () => {
  server = await privateMysql({
    args: ['--innodb-rollback-on-timeout'],
  });
  database = await freshDatabase(server);
  other = await otherClient(database.url);
  await other('CREATE TABLE counters (id INT PRIMARY KEY, n INT NOT NULL)');
});
beforeEach(() => other('REPLACE INTO counters VALUES (1, 0), (2, 0), (3, 0), (4, 0)'));
afterEach(() => other('ROLLBACK'));

describe('a transaction that the server has rolled back', () => {
  let host, attempts;

  const ignore = () => undefined;
  /** Ends in a deadlock over rows 1 and 2. Ours has changed fewer rows, so it is the victim. */
  const deadlocked = async (askForRow2) => {
    await other('START TRANSACTION');
    await other(add(2));
    await other('INSERT INTO counters VALUES (11, 0), (12, 0), (13, 0), (14, 0), (15, 0)');
    let rival = Promise.resolve();
    const commit = await host.transactions.run(async (session) => {
      await rival;
      await session.manager.query(add(1));
      if (++attempts === 1) rival = other(add(1)).then(() => other('ROLLBACK'));
      await askForRow2(session);
    });
    await rival;
    return commit;
  };

  beforeAll(async () => {
    host = await hostDatabase(database.url);
  });
  beforeEach(() => {
    attempts = 0;
  });

  it.each([
    [
      'in a savepoint',
      [1, 1, 1, 0],
      async ({ manager }) => {
        await manager.transaction(() => manager.query(add(2))).catch(ignore);
        await manager.query(add(3));
      },
    ],
    [
      'and replaced by another error',
      [1, 1, 0, 0],
      ({ manager }) => manager.query(add(2)).catch(() => Promise.reject(new Error('Mine'))),
    ],
    ['in its last statement', [1, 1, 0, 0], ({ manager }) => manager.query(add(2)).catch(ignore)],
    [
      'with more statements already queued',
      [1, 1, 1, 1],
      ({ manager }) => Promise.allSettled([2, 3, 4].map((id) => manager.query(add(id)))),
    ],
  ])('runs again, whole, after a deadlock that was caught %s', async (_, expected, work) => {
    expect(await deadlocked(work)).toMatchObject({ kind: 'committed' });
    expect({ attempts, counters: await counters() }).toEqual({ attempts: 2, counters: expected });
  });

  it('fails, whole, after a caught timeout under innodb_rollback_on_timeout', async () => {
    await other('START TRANSACTION');
    await other(add(2));
    const write = host.transactions.run(async ({ manager }) => {
      await manager.query('SET innodb_lock_wait_timeout = 1');
      await manager.query(add(1));
      await manager.query(add(2)).catch(ignore);
      await manager.query(add(3));
    });

    await expect(write).rejects.toMatchObject({ code: 'database-unavailable' });
    await other('ROLLBACK');
    expect(await counters()).toEqual([0, 0, 0, 0]);
  });

  it('is not confused with a caught error that undid one statement', async () => {
    await host.transactions.run(async ({ manager }) => {
      await manager.query(add(1));
      await expect(manager.query('INSERT INTO counters VALUES (2, 9)')).rejects.toThrow(/Dupl/);
      await manager.query(add(3));
    });

    expect(await counters()).toEqual([1, 0, 1, 0]);
  });

  it("lets a subscriber of the host's run a statement before each of ours", async () => {
    const { dataSource, transactions } = await hostDatabase(database.url);
    dataSource.subscribers.push({
      beforeQuery: ({ query, queryRunner }) => query === add(1) && queryRunner.query(add(2)),
    });
    await transactions.run(({ manager }) => manager.query(add(1)));

    expect(await counters()).toEqual([1, 1, 0, 0]);
  });

  it('is a 503 if ER_CHECKREAD never stops', async () => {
    const write = host.transactions.run(({ manager }) => manager.query(raise(1020)));

    await expect(write).rejects.toMatchObject({ status: 503, code: 'database-unavailable' });
  });
});
