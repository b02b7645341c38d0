import { holdNextLoad, reached, waitFor } from '../support/index.js';
import { type Fleet, STRONG } from './fleet.js';

/** Promises 2 to 5: no stale refill, no lost invalidation, never silently stale, no false 404. */
export function freshnessCases(current: () => Fleet): void {
  it.each([
    ['deletes the entry', 'b'],
    ['cannot reach Redis', 'withoutRedis'],
  ])('keeps no load that began before a write, when the writer %s', async (_, writer) => {
    const fleet = current();
    const [id] = await fleet.newItems(1);
    const load = holdNextLoad(fleet.a.probe);
    const slowRead = fleet.a.item(id);
    await load.reached;
    await fleet[writer].rename(id, 'new');
    // Even the second delete comes before the old value is stored.
    await fleet.settled();
    load.release();
    await slowRead;

    // `b` asks first, so that it would find the old value in Redis.
    expect((await fleet.b.item(id)).value).toBe('new');
    expect((await fleet.a.item(id)).value).toBe('new');
  });

  it('shows the write of an instance that died right after its commit', async () => {
    const fleet = current();
    const id = await fleet.cachedItem();
    const doomed = await fleet.start();
    const commit = doomed.toDatabase.holdReply(/\bCOMMIT\b/, { after: /UPDATE items/ });
    const outcome = doomed.rename(id, 'new').catch((error) => error);
    await reached(commit);
    doomed.cutOff();
    expect(await outcome).toMatchObject({ status: 503, code: 'commit-unknown' });
    await doomed.stop();

    expect(await fleet.nameOf(id)).toBe('new');
    await fleet.expectShown((instance) => instance.item(id), 'new');
  });

  it('shows a write that commits after a later one has reached the log', async () => {
    const fleet = current();
    const [early, late] = await fleet.cachedShelves(2);
    const [first, second] = [fleet.newId(), fleet.newId()];
    const slow = await fleet.database.connect();
    await slow('BEGIN');
    // Its trigger takes the lower id in the outbox.
    await slow('INSERT INTO books VALUES (?, ?)', [first, early]);
    await fleet.database.query('INSERT INTO books VALUES (?, ?)', [second, late]);
    await fleet.settled();
    await fleet.expectShown((instance) => instance.shelf(late), [second]);
    await fleet.expectShown((instance) => instance.shelf(early), []);

    await slow('COMMIT');
    await fleet.expectShown((instance) => instance.shelf(early), [first]);
  });

  it('shows a write at once to its own instance, and to strong reads on any other', async () => {
    const fleet = current();
    const [id, untouched] = [await fleet.cachedItem(), await fleet.cachedItem()];
    await fleet.withoutRedis.item(id);
    for (const name of ['one', 'two', 'three', 'four', 'five']) {
      await fleet.withoutRedis.rename(id, name);
      const answers = await Promise.all([fleet.withoutRedis.item(id), fleet.a.item(id, STRONG)]);
      expect(answers).toMatchObject([{ value: name }, { value: name }]);
    }
    expect(await fleet.a.item(untouched, STRONG)).toMatchObject({ value: 'old', source: 'local' });
  });

  it('reloads the lists that plain SQL changes, and no other', async () => {
    const fleet = current();
    const [left, right, untouched] = await fleet.cachedShelves(3);
    const [one, two] = [fleet.newId(), fleet.newId()];
    const expectAfter = async (sql: string, onLeft: number[], onRight: number[]) => {
      await fleet.database.query(sql);
      const answers = await Promise.all([left, right].map((id) => fleet.a.shelf(id, STRONG)));
      expect(answers.map(({ value }) => value)).toEqual([onLeft, onRight]);
    };
    await expectAfter(
      `INSERT INTO books VALUES (${one}, ${left}), (${two}, ${left})`,
      [one, two],
      [],
    );
    await expectAfter(`UPDATE books SET shelf = ${right} WHERE id = ${two}`, [one], [two]);
    await expectAfter(`DELETE FROM books WHERE id = ${one}`, [], [two]);
    // The book goes by a cascade.
    await expectAfter(`DELETE FROM shelves WHERE id = ${right}`, [], []);

    await fleet.settled();
    expect(await fleet.a.shelf(untouched, STRONG)).toMatchObject({ source: 'local' });
  });

  it("shows a transaction's write to a watched table at once on its own instance", async () => {
    const fleet = current();
    const [shelf] = await fleet.cachedShelves(1);
    const added: number[] = [];
    // More than once, because a heartbeat may come in between by chance.
    while (added.length < 3) {
      added.push(fleet.newId());
      await fleet.a.transact((sql) =>
        sql('INSERT INTO books VALUES (?, ?)', [added.at(-1), shelf]),
      );
      expect((await fleet.a.shelf(shelf)).value).toEqual(added);
    }
    await fleet.expectShown((instance) => instance.shelf(shelf), added);
  });

  it('lets the Bloom filter hide no item that was created while Redis was out of reach', async () => {
    const fleet = current();
    // Now and then the filter lets an absent key through, so each try takes another.
    const id = await waitFor(async () => {
      const absent = fleet.newId();
      return (await fleet.a.item(absent)).source === 'bloom' && absent;
    });
    await fleet.withoutRedis.create(id, 'new');
    expect((await fleet.a.item(id, STRONG)).value).toBe('new');
    await fleet.expectShown((instance) => instance.item(id), 'new');
  });
}

export async function expectRecoveryFromRestore(fleet: Fleet): Promise<void> {
  const [readAtOnce, readLater] = await fleet.newItems(2);
  const restore = await fleet.database.backUp();
  for (const id of [readAtOnce, readLater]) await fleet.a.rename(id, 'lost');
  await fleet.settled();
  for (const id of [readAtOnce, readLater]) await fleet.cacheEverywhere((each) => each.item(id));

  await restore();
  await fleet.expectShown((instance) => instance.item(readAtOnce), 'old');

  // Without trust every read loads anew. The copies that nobody read must not count once it is back.
  for (const instance of [fleet.a, fleet.b]) await waitFor(() => instance.heartbeat().trusted);
  expect((await fleet.b.item(readLater)).value).toBe('old');
  await fleet.cacheEverywhere((instance) => instance.item(readLater));
  await fleet.withoutRedis.rename(readLater, 'new');
  await fleet.expectShown((instance) => instance.item(readLater), 'new');
}
