import { AsyncResource } from 'node:async_hooks';
import mysql from 'mysql2';
import pg from 'pg';
import { DataSource } from 'typeorm';
import {
  addTransactionalDataSource,
  initializeTransactionalContext,
  runInTransaction,
  StorageDriver,
} from 'typeorm-transactional';
import {
  BreakwaterModule,
  createBreakwaterTables,
  Database,
  Transactions,
} from '../../src/lib/index.js';
import { breakwaterOn, startHostApp } from '../support/host-app.js';
import { atEndOfFile, freshDatabase, freshRedis, latch } from '../support/index.js';
import { startPostgres } from '../support/postgres.js';

const UNDO = new Error('Undo');
const insert = (sender, id) => sender.query(`INSERT INTO notes VALUES (${id})`);
const outcomeOf = (work) => work.then(() => 'done', String);

let postgres, redis;
beforeAll(async () => {
  initializeTransactionalContext({ storageDriver: StorageDriver.ASYNC_LOCAL_STORAGE });
  [postgres, redis] = await Promise.all([startPostgres(), freshRedis()]);
});

async function open(type, through) {
  const { url } = await (type === 'mysql' ? freshDatabase() : postgres.createDatabase());
  if (through === 'pool') {
    const pool = type === 'mysql' ? mysql.createPool(url) : new pg.Pool({ connectionString: url });
    atEndOfFile(() => pool.end());
    return { pool };
  }
  const dataSource = await new DataSource({ type, url }).initialize();
  atEndOfFile(() => dataSource.destroy());
  addTransactionalDataSource({ dataSource, name: type });
  return { dataSource };
}

describe.each([
  ['mysql', 'pool'],
  ['mysql', 'TypeORM'],
  ['postgres', 'pool'],
  ['postgres', 'TypeORM'],
])('on %s, through %s', (type, through) => {
  let dataSource, database, transactions, close;
  beforeAll(async () => {
    const options = await open(type, through);
    ({ dataSource } = options);
    await createBreakwaterTables(dataSource ?? options.pool);
    database = new Database(dataSource ?? options.pool);
    await database.write('CREATE TABLE notes (id INT PRIMARY KEY)');
    const host = await startHostApp({
      imports: [breakwaterOn(redis, options), BreakwaterModule.forFeature([])],
    });
    [transactions, close] = [host.app.get(Transactions), host.close];
  });
  beforeEach(() => database.write('DELETE FROM notes'));
  afterAll(() => close());

  const ids = async () =>
    (await database.read('SELECT id FROM notes ORDER BY id')).map(({ id }) => id);

  /** Each gives its work the outer transaction's way to send a statement, and to nest. */
  const run = (work) => transactions.run(work);
  const outers = { 'Transactions.run': (work) => run((tx) => work(tx, run)) };
  if (through === 'TypeORM') {
    outers['typeorm-transactional'] = (work) =>
      runInTransaction(() => work(dataSource.manager, run), { connectionName: type });
    outers["the host's own transaction"] = (work) =>
      dataSource.transaction((manager) =>
        work(manager, (inner) => transactions.within(manager, (tx) => tx.transaction(inner))),
      );
  }

  describe.each(Object.entries(outers))('inside %s', (_, outer) => {
    it('an outer write outlives the failure of inner work that nobody awaits', async () => {
      const [hasWritten, outerHasSent] = [latch(), latch()];
      let inner: Promise<unknown> | undefined;
      await outer(async (sender, nest) => {
        inner = outcomeOf(
          nest(async (tx) => {
            await insert(tx, 1);
            hasWritten.open();
            await outerHasSent.opened;
            await insert(tx, 1);
          }),
        );
        await hasWritten.opened;
        const writing = insert(sender, 2);
        outerHasSent.open();
        await writing;
      });

      expect([await inner, await ids()]).toEqual([expect.stringMatching(/duplicate/i), [2]]);
    });

    it('inner work may await an outer write, and then fail alone', async () => {
      await outer(async (sender, nest) => {
        const hasBegun = latch();
        const writing = hasBegun.opened.then(() => insert(sender, 1));
        const inner = nest(async (tx) => {
          hasBegun.open();
          await writing;
          await insert(tx, 2);
          throw UNDO;
        });
        await expect(inner).rejects.toBe(UNDO);
      });

      expect(await ids()).toEqual([1]);
    });

    /** The inner work writes, and then awaits `beside`, which runs outside it. */
    const interleave = (beside, end) =>
      outer(async (sender, nest) => {
        const hasWritten = latch();
        const other = hasWritten.opened.then(() => beside(sender, nest));
        await nest(async (tx) => {
          await insert(tx, 1);
          hasWritten.open();
          await other;
          await end(tx);
        }).catch(() => undefined);
      });

    it('inner work that has written may await other inner work', async () => {
      await interleave(
        (_sender, nest) => nest((tx) => insert(tx, 2)),
        (tx) => insert(tx, 3),
      );

      expect(await ids()).toEqual([1, 2, 3]);
    });

    it('all fails if failed inner work has an outer write in its middle', async () => {
      const all = interleave(
        (sender) => insert(sender, 2),
        () => Promise.reject(UNDO),
      );

      await expect(all).rejects.toThrow(/could not be undone alone/);
      expect(await ids()).toEqual([]);
    });

    it('the commit waits for inner work, also under a savepoint of TypeORM', async () => {
      const hasWritten = latch();
      let inner: Promise<unknown> | undefined;
      const twoWrites = async (tx) => {
        await insert(tx, 2);
        hasWritten.open();
        await insert(tx, 3);
      };
      await outer(async (sender, nest) => {
        await insert(sender, 1);
        inner = nest((tx) => (dataSource ? tx.manager.transaction(twoWrites) : twoWrites(tx)));
        await hasWritten.opened;
      });

      expect(await ids()).toEqual([1, 2, 3]);
      await inner;
    });

    it('inner work that is still running fails with the outer work', async () => {
      const hasWritten = latch();
      let inner: Promise<unknown> | undefined;
      const failing = outer(async (_sender, nest) => {
        inner = outcomeOf(
          nest(async (tx) => {
            await insert(tx, 1);
            hasWritten.open();
            await insert(tx, 2);
            await insert(tx, 3);
          }),
        );
        await hasWritten.opened;
        throw UNDO;
      });

      await expect(failing).rejects.toBe(UNDO);
      expect([await inner, await ids()]).toEqual([expect.stringMatching(/is over/), []]);
    });

    it('a stray statement of failed inner work is refused', async () => {
      const hasFailed = latch();
      let stray: Promise<unknown> | undefined;
      await outer(async (sender, nest) => {
        await nest(async (tx) => {
          stray = outcomeOf(hasFailed.opened.then(() => insert(tx, 1)));
          throw UNDO;
        }).catch(hasFailed.open);
        await stray;
        await insert(sender, 2);
      });

      expect([await stray, await ids()]).toEqual([expect.stringMatching(/is over/), [2]]);
    });

    /** Runs `work` under a savepoint that the app sets, and then rolls back to it. */
    async function undoneByApp(sender, work) {
      if (dataSource) {
        const failing = (sender.manager ?? sender).transaction(async (manager) => {
          await work(manager);
          throw UNDO;
        });
        return expect(failing).rejects.toBe(UNDO);
      }
      await sender.query('SAVEPOINT mine');
      await work(sender);
      await sender.query('ROLLBACK TO SAVEPOINT mine');
    }

    it("all fails if the app's own rollback undoes inner work that ran beside it", async () => {
      const all = outer(async (sender, nest) => {
        const isSet = latch();
        const inner = nest((tx) => isSet.opened.then(() => insert(tx, 1)));
        await undoneByApp(sender, () => (isSet.open(), inner));
      });

      await expect(all).rejects.toThrow(/would undo an inner transaction/);
      expect(await ids()).toEqual([]);
    });

    it("inner work fails if the app's own rollback comes in its middle", async () => {
      let inner: Promise<unknown> | undefined;
      await outer(async (sender, nest) => {
        await insert(sender, 1);
        await undoneByApp(sender, () => {
          const hasWritten = latch();
          inner = outcomeOf(
            nest(async (tx) => {
              await insert(tx, 2);
              hasWritten.open();
              await insert(tx, 3);
            }),
          );
          return hasWritten.opened;
        });
      });

      expect([await inner, await ids()]).toEqual([expect.stringMatching(/is over/), [1]]);
    });

    it("the app's own rollback undoes the inner work that it awaited, and no other", async () => {
      await outer(async (sender, nest) => {
        const isUndone = latch();
        await nest((tx) => insert(tx, 1));
        const later = nest((tx) => isUndone.opened.then(() => insert(tx, 3)));
        await undoneByApp(sender, () => nest((tx) => insert(tx, 2)));
        isUndone.open();
        await later;
      });

      expect(await ids()).toEqual([1, 3]);
    });
  });

  it('a statement on the inner tx is inner work, even if it has lost its async context', async () => {
    await run(async (tx) => {
      const outside = AsyncResource.bind((send) => send());
      const inner = run(async (innerTx) => {
        await insert(innerTx, 1);
        await outside(() => insert(innerTx, 2));
        throw UNDO;
      });
      await expect(inner).rejects.toBe(UNDO);
      await insert(tx, 3);
    });

    expect(await ids()).toEqual([3]);
  });

  if (through === 'pool') return;
  it("a savepoint of TypeORM's that had to wait is undone alone", async () => {
    const [hasBegun, hasAsked] = [latch(), latch()];
    const failing = (tx, id) =>
      outcomeOf(
        tx.manager.transaction(async (manager) => {
          await insert(manager, id);
          throw UNDO;
        }),
      );
    await run(async (tx) => {
      // TypeORM leaves this savepoint set, and uses its name again.
      await failing(tx, 1);
      await insert(tx, 2);
      const inner = run(({ manager }) =>
        manager.transaction(async () => {
          hasBegun.open();
          await hasAsked.opened;
          await insert(manager, 3);
        }),
      );
      await hasBegun.opened;
      const waiting = failing(tx, 4);
      hasAsked.open();
      await Promise.all([inner, waiting]);
    });

    expect(await ids()).toEqual([2, 3]);
  });

  it("a run fails if it ends inside a savepoint of TypeORM's, which swallows its COMMIT", async () => {
    const [hasBegun, hasEnded] = [latch(), latch()];
    const writing = run(async (tx) => {
      await insert(tx, 1);
      void outcomeOf(tx.manager.transaction(() => (hasBegun.open(), hasEnded.opened)));
      await hasBegun.opened;
    }).finally(hasEnded.open);

    await expect(writing).rejects.toThrow(/Nothing was written/);
    expect(await ids()).toEqual([]);
  });
});
