import { setTimeout as sleep } from 'node:timers/promises';
import { Gate, Database, RedisConnection } from '../../src/lib/index.js';
import { eventually, mostInAnySecond, waitFor } from '../support/index.js';
import { lostConnection } from '../support/host-database.js';
import { notesStores, startNotesApp } from '../support/notes-app.js';

describe('the gate', () => {
  it("holds the fleet's rate with Redis dead, and batches to answer all the same", async () => {
    const stores = await notesStores();
    const apps = [];
    for (let count = 0; count < 2; count++) {
      apps.push(await startNotesApp(stores, { originMaxQps: 20 }));
    }
    await waitFor(() => apps.every(({ app }) => app.get(Gate).stats().instances === 2));
    await stores.redis.kill();
    await waitFor(() => apps.every(({ app }) => app.get(RedisConnection).state !== 'up'));

    const reads = [];
    for (let id = 1; id <= 400; id++) {
      reads.push(eventually(() => apps[id % 2].cache.get(String(id))));
      await sleep(4);
    }

    expect((await Promise.all(reads)).filter(({ kind }) => kind === 'found')).toHaveLength(400);
    const loads = apps.flatMap(({ probe }) => probe.loads.map(({ at }) => ({ atMs: at })));
    expect(mostInAnySecond(loads.toSorted((x, y) => x.atMs - y.atMs))).toBeLessThanOrEqual(24);
  });

  describe('of one instance', () => {
    let gate, mysql;

    beforeAll(async () => {
      const { app } = await startNotesApp(await notesStores());
      [gate, mysql] = [app.get(Gate), app.get(Database)];
    });

    it('has the server end a read that runs too long, which hanging up would not', async () => {
      const endless = `SELECT COUNT(*) FROM notes a, notes b, notes c, notes d
                       WHERE a.id + b.id + c.id + d.id = 0`;

      await eventually(() => expect(mysql.read(endless)).rejects.toThrow(/interrupted/));
    });

    it('runs no more reads at once than its share of the pool, and refuses the rest', async () => {
      const releases = [];
      const query = () => new Promise((release) => releases.push(release));
      const outcomes = await Promise.allSettled(Array.from({ length: 20 }, () => gate.run(query)));

      expect(releases).toHaveLength(4);
      expect(outcomes.filter(({ reason }) => reason.code === 'origin-busy')).toHaveLength(16);
      for (const release of releases) release();
      await waitFor(() => gate.stats().running === 0);
    });

    it('stops asking a database that keeps failing, and probes until it is back', async () => {
      const failing = jest.fn(lostConnection);
      await waitFor(async () => {
        await gate.run(failing).catch(() => undefined);
        return gate.stats().breaker === 'open';
      });
      failing.mockClear();

      const outcomes = await Promise.allSettled(
        Array.from({ length: 20 }, () => gate.run(failing)),
      );
      expect(outcomes.every(({ reason }) => reason.getStatus() === 503)).toBe(true);
      expect(failing.mock.calls.length).toBeLessThan(5);
      await eventually(() => gate.run(() => Promise.resolve()));
      expect(gate.stats().breaker).toBe('closed');
    });
  });
});
