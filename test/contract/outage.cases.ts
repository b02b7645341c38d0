import { eventually, waitFor } from '../support/index.js';
import { BOUND_MS } from './app.js';
import { type Fleet, STRONG, UNAVAILABLE } from './fleet.js';

/** The pools have ten connections, of which reads may take 40%. */
const GATE_SLOTS = 4;
const DEFAULT_TIMEOUT_MS = 700;

/** Promises 1 and 6: the database is protected, and nobody waits for it without a limit. */
export function outageCases(current: () => Fleet): void {
  it('sends the database a few loads at a time while Redis is out of reach', async () => {
    const fleet = current();
    const ids = await fleet.newItems(60);
    const answers = await Promise.all(ids.map((id) => fleet.withoutRedis.item(id)));
    expect(answers.map(({ value }) => value)).toEqual(ids.map(() => 'old'));
    expect(fleet.withoutRedis.probe.mostAtOnce).toBeLessThanOrEqual(GATE_SLOTS);
  });

  it('answers with a marked copy or a 503 while the database is frozen', async () => {
    const fleet = current();
    const [id, unread] = await fleet.newItems(2);
    const instance = await fleet.start({ timeoutMs: DEFAULT_TIMEOUT_MS });
    await eventually(async () => expect((await instance.item(id)).source).toBe('local'));

    fleet.database.server.freeze();
    const boundPassesAt = performance.now() + BOUND_MS;
    try {
      await Promise.all([
        expect(instance.item(unread)).rejects.toMatchObject({ status: 503 }),
        expect(instance.item(id, STRONG)).resolves.toMatchObject({ value: 'old', isStale: true }),
      ]);
      await waitFor(() => performance.now() > boundPassesAt);
      expect(await instance.item(id)).toMatchObject({ value: 'old', isStale: true });
    } finally {
      fleet.database.server.resume();
    }

    await fleet.expectShown((each) => each.item(unread), 'old');
    await fleet.connectionsGivenBack();
    await instance.stop();
  });

  it('has the server end a load and a write that wait for a table lock', async () => {
    const fleet = current();
    const [id] = await fleet.newItems(1);
    const unlock = await fleet.database.lockItems();
    try {
      await Promise.all([
        expect(fleet.a.item(id)).rejects.toMatchObject({ status: 503 }),
        expect(fleet.b.rename(id, 'new')).rejects.toMatchObject(UNAVAILABLE),
        waitFor(async () => (await fleet.database.statementsOnItems()) >= 2),
      ]);
      // The lock is still held. A statement whose client had only hung up would still be waiting.
      await waitFor(async () => (await fleet.database.statementsOnItems()) === 0);
      await fleet.connectionsGivenBack();
    } finally {
      await unlock();
    }
    // The load that failed was not remembered as an absent key, and the write did not happen.
    expect((await fleet.a.item(id)).value).toBe('old');
  });

  it('outlives the end of its sessions, whether they are idle or in a transaction', async () => {
    const fleet = current();
    const id = await fleet.cachedItem();
    const interrupted = fleet.a.transact(async (sql) => {
      await sql("UPDATE items SET name = 'lost' WHERE id = ?", [id]);
      await fleet.database.endSessions();
      // By the time that a new session answers, the driver has heard of the old one's end.
      await eventually(() => fleet.a.item(id, STRONG));
      await sql('UPDATE items SET stock = 0 WHERE id = ?', [id]);
    });
    await expect(interrupted).rejects.toMatchObject(UNAVAILABLE);
    await eventually(async () => expect(await fleet.nameOf(id)).toBe('old'));

    await eventually(() => fleet.withoutRedis.rename(id, 'new'));
    await fleet.expectShown((instance) => instance.item(id), 'new');
    await fleet.connectionsGivenBack();
  });
}
