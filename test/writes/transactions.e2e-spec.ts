import { invalidateEverything } from '../../src/lib/index.js';
import { outboxDrained } from '../support/freshness.js';
import { eventually, waitFor } from '../support/index.js';
import { noteKey, notesStores, startNotesApp } from '../support/notes-app.js';

describe('transactions and the outbox', () => {
  let stores, app;

  const isCached = async (id) => (await stores.redis.client.exists(noteKey('entry', id))) === 1;
  const update = async (tx, id) => {
    await tx.manager.query("UPDATE notes SET text = CONCAT(text, '!') WHERE id = ?", [id]);
    tx.invalidate('note', id);
  };
  const changeBehindItsBack = async (id) => {
    await app.read(id);
    await stores.database.query("UPDATE notes SET text = 'new' WHERE id = ?", [id]);
    expect((await app.read(id)).json().text).toBe('old');
  };
  const expectNew = (id) =>
    eventually(async () => expect((await app.read(id)).json().text).toBe('new'));

  beforeAll(async () => {
    stores = await notesStores();
    app = await startNotesApp(stores, { stalenessBoundMs: 60_000 });
  });
  afterEach(() => outboxDrained(stores.database));

  it('invalidates nothing after a rollback', async () => {
    await app.read(1);
    const failure = new Error('changed my mind');
    const work = (tx) => update(tx, 1).then(() => Promise.reject(failure));

    await expect(app.transactions.run(work)).rejects.toBe(failure);
    expect(await stores.database.query('SELECT 1 FROM breakwater_outbox')).toEqual([]);
    expect(await app.read(1)).toMatchObject({ detail: 'local', text: '{"id":1,"text":"old"}' });
  });

  it('invalidates for nested transactions at the outermost commit, if they were kept', async () => {
    await app.cache.getMany(['2', '3']);
    await app.transactions.run(async (tx) => {
      await tx.transaction((nested) => update(nested, 2));
      const undone = (nested) => update(nested, 3).then(() => Promise.reject(new Error('undo')));
      await expect(tx.transaction(undone)).rejects.toThrow('undo');
      expect(await isCached(2)).toBe(true);
    });

    expect([await isCached(2), await isCached(3)]).toEqual([false, true]);
    expect((await app.read(2)).json().text).toBe('old!');
  });

  it('runs the victim of a deadlock again', async () => {
    let attempts = 0;
    let firstRowsLocked = 0;
    const lockInOrder = (first, second) =>
      app.transactions.run(async (tx) => {
        attempts++;
        await update(tx, first);
        firstRowsLocked++;
        await waitFor(() => firstRowsLocked >= 2);
        await update(tx, second);
      });
    await Promise.all([lockInOrder(4, 5), lockInOrder(5, 4)]);

    expect(attempts).toBeGreaterThan(2);
    expect((await app.read(4)).json().text).toBe('old!!');
  });

  it('keeps beating and reading while writes hold every connection that they may', async () => {
    let release;
    const held = new Promise((resolve) => (release = resolve));
    const writes = Array.from({ length: 40 }, (_, index) =>
      app.transactions.run((tx) => update(tx, 100 + index).then(() => held)),
    );
    const { completed } = app.heartbeat.state.beats;

    await waitFor(() => app.heartbeat.state.beats.completed > completed + 1);
    expect((await app.read(6)).detail).toBe('origin');
    release();
    await Promise.all(writes);
  });

  it('is not held up by a writer that stalls with its outbox row uncommitted', async () => {
    const stalled = stores.dataSource.createQueryRunner();
    await stalled.startTransaction();
    await stalled.query("INSERT INTO breakwater_outbox VALUES (NULL, UTC_TIMESTAMP(3), '[]')");
    await app.write(7, 'new');

    await outboxDrained(stores.database);
    await stalled.commitTransaction();
    await stalled.release();
    expect((await app.read(7)).json().text).toBe('new');
  });

  it('refuses to commit an invalidation for a cache that does not exist', async () => {
    const work = (tx) => update(tx, 8).then(() => tx.invalidate('notes', 8));

    await expect(app.transactions.run(work)).rejects.toThrow(/no cache "notes".*forFeature/);
    expect((await app.read(8)).json().text).toBe('old');
  });

  it('takes a row from the future as due, since the clock was set back', async () => {
    await changeBehindItsBack(9);
    await stores.database.query(
      'INSERT INTO breakwater_outbox VALUES (NULL, UTC_TIMESTAMP(3) + INTERVAL 1 HOUR, ?)',
      ['[{"cache":"note","keys":["9"]}]'],
    );

    await expectNew(9);
  });

  it('works off a backlog that is too long to read at once, and loses none of it', async () => {
    await Promise.all([changeBehindItsBack(10), app.read(13)]);
    const backlog = Array.from({ length: 12_000 }, () => ['2020-01-01', '[]']);
    await stores.database.query('INSERT INTO breakwater_outbox (created_at, changes) VALUES ?', [
      [...backlog, ['2020-01-01', '[{"cache":"note","keys":["10"]}]']],
    ]);

    await expectNew(10);
    expect((await app.read(13)).detail).toBe('local');
  });

  it.each([
    ['it is told to', 11, () => invalidateEverything(stores.dataSource)],
    ['its epoch table is emptied', 12, () => stores.database.query('DELETE FROM breakwater_epoch')],
  ])('drops everything when %s', async (_, id, act) => {
    await waitFor(() => app.heartbeat.state.trusted);
    await changeBehindItsBack(id);
    await act();

    await expectNew(id);
  });
});
