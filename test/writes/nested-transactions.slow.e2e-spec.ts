import {
  addTransactionalDataSource,
  initializeTransactionalContext,
  Propagation,
  runInTransaction,
} from 'typeorm-transactional';
import { latch, range } from '../support/index.js';
import { useShop, writeItem } from '../support/shop-app.js';

const shop = useShop();
const UNDO = new Error('Undo');
const ignoreUndo = (error) => expect(error).toBe(UNDO);
let app, other, transactions;

beforeAll(() => {
  initializeTransactionalContext();
  addTransactionalDataSource(shop.dataSource);
});

beforeEach(async () => {
  await shop.put({ a: 'old', b: 'old', c: 'old' });
  // The outbox keeps its rows, so that a test can see what was recorded.
  const root = { secondDeleteDelayMs: 15_000 };
  [app, other] = [await shop.start({ root }), await shop.start({ root })];
  ({ transactions } = app);
  for (const one of [app, other]) await one.cache().getMany(['a', 'b', 'c']);
});

const writeAndFail = (id) =>
  transactions.run(async (tx) => {
    await writeItem(tx, id, 'new');
    throw UNDO;
  });

/** Just these rows have changed and are recorded, and both instances show them. */
async function expectWritten(...ids) {
  const labels = { a: 'old', b: 'old', c: 'old' };
  for (const id of ids) labels[id] = 'new';
  expect(await shop.labels()).toEqual(labels);
  const outbox = await shop.database.query(
    'SELECT CAST(changes AS CHAR) AS json FROM breakwater_outbox',
  );
  const recorded = outbox.flatMap(({ json }) => JSON.parse(json)).flatMap(({ keys }) => keys);
  expect(recorded.toSorted()).toEqual(ids);
  for (const [id, label] of Object.entries(labels)) {
    expect((await app.value('item', id)).label).toBe(label);
    expect((await other.value('item', id, { consistency: 'strong' })).label).toBe(label);
  }
}

describe.each([
  ['Transactions.run', (work) => transactions.run(work)],
  ["the host's ambient transaction", (work) => runInTransaction(work)],
  [
    'Transactions.within',
    (work) => shop.dataSource.transaction((manager) => transactions.within(manager, work)),
  ],
])('a run inside %s', (_, outer) => {
  it('shows nothing before the outer one commits, and all of it after', async () => {
    await outer(async () => {
      await app.write('a', 'new');
      await expectWritten();
    });

    await expectWritten('a');
  });

  it('is undone with the outer one', async () => {
    await outer(() => app.write('a', 'new').then(() => Promise.reject(UNDO))).catch(ignoreUndo);

    await expectWritten();
  });

  it('undoes only its own rows, even while others run beside it', async () => {
    await outer(() =>
      Promise.all([
        app.write('a', 'new'),
        writeAndFail('b').catch(ignoreUndo),
        app.write('c', 'new'),
      ]),
    );

    await expectWritten('a', 'c');
  });

  it('takes the runs inside it along when it fails', async () => {
    await outer(async () => {
      await app.write('a', 'new');
      await transactions
        .run(() => app.write('b', 'new').then(() => writeAndFail('c')))
        .catch(ignoreUndo);
    });

    await expectWritten('a');
  });

  it('joins the outer one from a callback that a finished run left behind', async () => {
    await outer(() =>
      transactions.run(async () => {
        const later = latch();
        const { writing } = await transactions.run(async () => ({
          writing: later.opened.then(() => app.write('a', 'new')),
        }));
        later.open();
        await writing;
        throw UNDO;
      }),
    ).catch(ignoreUndo);

    await expectWritten();
  });
});

it('runs more nested transactions at once than it has slots for writes', async () => {
  const ids = range(12);

  await Promise.all(ids.map((id) => transactions.run(() => app.write(id, 'new'))));

  expect(Object.keys(await shop.labels())).toEqual(expect.arrayContaining(ids));
});

it('waits for an inner run that nobody awaited', async () => {
  await transactions.run(async () => void app.write('a', 'new'));

  await expectWritten('a');
});

it('starts a transaction of its own once the outer one has ended', async () => {
  const ended = latch();
  let writing = Promise.resolve();
  await transactions
    .run(async () => {
      writing = ended.opened.then(() => app.write('a', 'new'));
      throw UNDO;
    })
    .catch(ignoreUndo);
  ended.open();
  await writing;

  await expectWritten('a');
});

it('records a write in the new transaction that the host opened inside a run', async () => {
  const apart = () =>
    runInTransaction(
      () =>
        transactions.run(async (tx) => {
          await shop.dataSource.query("UPDATE items SET label = 'new' WHERE id = 'a'");
          tx.invalidate('item', 'a');
        }),
      { propagation: Propagation.REQUIRES_NEW },
    );

  await transactions.run(() => apart().then(() => Promise.reject(UNDO))).catch(ignoreUndo);

  await expectWritten('a');
});

describe('Transactions.within', () => {
  const write = (manager, id) => transactions.within(manager, (tx) => writeItem(tx, id, 'new'));

  it('refuses a manager that is in no transaction', async () => {
    await expect(write(shop.dataSource.manager, 'a')).rejects.toThrow(/an open transaction/);

    await expectWritten();
  });

  it("shares the fate of the host's savepoints", async () => {
    await shop.dataSource.transaction(async (manager) => {
      await manager.transaction((kept) => write(kept, 'a'));
      await manager
        .transaction((undone) => write(undone, 'b').then(() => Promise.reject(UNDO)))
        .catch(ignoreUndo);
      await expectWritten();
      await write(manager, 'c');
    });

    await expectWritten('a', 'c');
  });

  it('follows one query runner through a rollback and then a commit', async () => {
    const runner = shop.dataSource.createQueryRunner();
    await runner.startTransaction('READ COMMITTED');
    await write(runner.manager, 'a');
    await runner.rollbackTransaction();
    await runner.startTransaction();
    await write(runner.manager, 'b');
    await runner.commitTransaction();
    await runner.release();

    await expectWritten('b');
  });

  it('records the rows of work that failed, since the host may commit them', async () => {
    await shop.dataSource.transaction((manager) =>
      transactions
        .within(manager, (tx) => writeItem(tx, 'a', 'new').then(() => Promise.reject(UNDO)))
        .catch(ignoreUndo),
    );

    await expectWritten('a');
  });

  it('does not wait for itself, with another transaction in between', async () => {
    await shop.dataSource.transaction((first) =>
      transactions.within(first, () =>
        shop.dataSource.transaction((second) =>
          transactions.within(second, () => Promise.all([write(first, 'a'), write(second, 'b')])),
        ),
      ),
    );

    await expectWritten('a', 'b');
  });
});
