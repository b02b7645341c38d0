import { WritePath } from '../../src/lib/core/write.js';
import { ChangeTables } from '../../src/lib/stores/database/change-tables.js';
import { Database } from '../../src/lib/index.js';
import { outboxDrained } from '../support/freshness.js';
import { eventually, STRONG_READ, waitFor } from '../support/index.js';
import { startLoneApp } from './lone-app.js';
import { noteKey, notesStores, TEXT_KEYS } from '../support/notes-app.js';

const APPEND = /INSERT INTO breakwater_log/;
const REMOVE = /DELETE o FROM breakwater_outbox/;
const TABLES = ['notes', 'breakwater_outbox', 'breakwater_log', 'breakwater_epoch'];
const stalenessBoundMs = 60_000;

let stores, database, started;

/** It deletes nothing, not even from its own memory, so that only the check keeps it right. */
async function start(options) {
  const app = await startLoneApp(stores, options);
  jest.spyOn(app.app.get(WritePath), 'deleteCopies').mockResolvedValue();
  started.push(app);
  return app;
}
const logRows = () => database.query('SELECT * FROM breakwater_log ORDER BY position');

/** A recorded write by another program. It commits when the returned function is called. */
async function beginWrite(id, text, createdAt = 'UTC_TIMESTAMP(3)') {
  const runner = stores.dataSource.createQueryRunner();
  await runner.startTransaction();
  await runner.query('REPLACE INTO notes VALUES (?, ?)', [id, text]);
  await runner.query(
    `INSERT INTO breakwater_outbox (created_at, changes) VALUES (${createdAt}, ?)`,
    [JSON.stringify([{ cache: 'note', keys: [String(id)] }])],
  );
  return () => runner.commitTransaction().finally(() => runner.release());
}

/** Gives a function that puts every table back as it is now, in one step. */
async function backUp() {
  for (const table of TABLES) {
    await database.query(`CREATE TABLE old_${table} LIKE ${table}`);
    await database.query(`INSERT INTO old_${table} SELECT * FROM ${table}`);
  }
  const swaps = TABLES.map((table) => `${table} TO lost_${table}, old_${table} TO ${table}`);
  return () => database.query(`RENAME TABLE ${swaps.join()}`);
}

beforeEach(async () => {
  [stores, started] = [await notesStores(), []];
  ({ database } = stores);
});
afterEach(() => Promise.all(started.map((app) => app.close())));

describe('outbox rows', () => {
  it('are not missed when they commit out of order, one of them a minute late', async () => {
    const app = await start();
    await app.hold(1, 2);
    const commitFirst = await beginWrite(1, 'late', 'UTC_TIMESTAMP(3) - INTERVAL 1 MINUTE');
    await (
      await beginWrite(2, 'early')
    )();
    await app.caughtUp();
    expect([(await app.ask(1)).text, (await app.ask(2)).text]).toEqual(['old', 'early']);

    await commitFirst();

    await app.showsWithinBound(1, 'late');
  });

  it.each(['+', '-'])('reach the log after the clock steps by %s1 hour', async (sign) => {
    const app = await start();
    await app.hold(1);
    const otherTime = `UTC_TIMESTAMP(3) ${sign} INTERVAL 1 HOUR`;
    await database.query(`UPDATE breakwater_log SET created_at = ${otherTime}`);

    await (
      await beginWrite(1, 'new', otherTime)
    )();

    await app.showsWithinBound(1, 'new');
    await outboxDrained(database);
  });

  it("carry any key, whatever the connection's character set", async () => {
    const app = await start({ charset: 'latin1', cache: TEXT_KEYS });

    await app.transactions.run(async (tx) => tx.invalidate('note', '日本🌊'));
    await app.caughtUp();

    expect(JSON.parse((await logRows()).at(-1).tags)).toContain('note:日本🌊');
    expect(app.heartbeat.state.epochsMinted).toBe(0);
  });

  it('count once the bound has passed, if nobody can move them', async () => {
    const app = await start();
    await app.hold(1, 2);
    const moves = app.proxy.holdRequest(APPEND, { every: true });
    const logged = await logRows();

    await (
      await beginWrite(1, 'new')
    )();

    await app.showsWithinBound(1, 'new');
    await app.hold(1, 2);
    expect(await logRows()).toEqual(logged);
    moves.release();
  });
});

describe('a move to the log', () => {
  it.each([
    ['before it adds the log row', 'holdRequest', APPEND],
    ['after it adds the log row', 'holdReply', APPEND],
    ['before it deletes the outbox rows', 'holdRequest', REMOVE],
    ['after it deletes the outbox rows', 'holdReply', REMOVE],
  ])('loses nothing and holds nobody up when its instance stops %s', async (_, hold, step) => {
    const [stopped, other] = [await start(), await start()];
    await other.hold(1, 2);
    const othersMoves = other.proxy.holdRequest(APPEND, { every: true });
    const move = stopped.proxy[hold](step);
    await (
      await beginWrite(1, 'new')
    )();
    await move.reached;
    stopped.proxy.silence();
    othersMoves.release();

    await other.showsWithinBound(1, 'new');
    await (
      await beginWrite(2, 'new')
    )();
    await other.caughtUp();
    expect(await other.ask(2)).toEqual({ text: 'new', source: 'origin' });

    // It was only frozen. What it then sends must not look like a restore to anybody.
    move.release();
    stopped.proxy.restore();
    await Promise.all([stopped.caughtUp(), other.caughtUp()]);
    expect([stopped, other].map(({ heartbeat }) => heartbeat.state.epochsMinted)).toEqual([0, 0]);
  });

  it('is fenced by the tokens, so that a failover cannot make it lose a row', async () => {
    const tables = new ChangeTables(new Database(stores.dataSource));
    await (
      await beginWrite(1, 'new')
    )();
    const { outbox, log } = await tables.snapshot(0, 10, 10);

    expect(await tables.appendToLog({ ...log[0], token: 'lost' }, '[]')).toBeUndefined();
    const logged = await tables.appendToLog(log[0], '["note:1"]');
    expect(await tables.appendToLog(log[0], '["note:1"]')).toBeUndefined();

    await tables.removeFromOutbox(outbox, { ...logged, token: 'lost' });
    await tables.removeFromOutbox([{ ...outbox[0], createdAt: '2020-01-01 00:00:00' }], logged);
    await tables.pruneLog({ ...logged, token: 'lost' });
    expect(await tables.snapshot(0, 10, 10)).toMatchObject({ outbox: [{}], log: [{}, {}] });

    await tables.removeFromOutbox(outbox, logged);
    await tables.pruneLog(logged);
    expect(await tables.snapshot(0, 10, 10)).toMatchObject({ outbox: [], log: [logged] });
  });
});

describe('an instance that falls behind', () => {
  it('misses, and serves no old value, when the log was pruned past its position', async () => {
    const [writer, sleeper] = [await start(), await start({ stalenessBoundMs })];
    await sleeper.hold(1);
    sleeper.proxy.cut();
    for (const id of [1, 2]) await writer.write(id, 'new').then(() => writer.caughtUp());
    await database.query('DELETE FROM breakwater_log WHERE position < ?', [
      writer.heartbeat.state.position,
    ]);

    sleeper.proxy.restore();
    await sleeper.caughtUp();

    expect(await eventually(() => sleeper.ask(1))).toEqual({ text: 'new', source: 'origin' });
    expect(sleeper.heartbeat.state.epochsMinted).toBe(0);
  });

  it('forgets in bounded memory, and the log is pruned to what it remembers', async () => {
    const app = await start({ stalenessBoundMs });
    await app.hold(1, 2);
    await database.query("UPDATE notes SET text = 'new' WHERE id = 1");
    const tagsOfRow = (row) => Array.from({ length: 1000 }, (_, n) => `note:${row}-${n}`);
    const rows = [['note:1'], ...Array.from({ length: 350 }, (_, row) => tagsOfRow(row))];
    const { position } = app.heartbeat.state;
    await database.query('INSERT INTO breakwater_log VALUES ?', [
      rows.map((tags, at) => [position + at + 1, 'token', '2020-01-01', JSON.stringify(tags)]),
    ]);
    await app.caughtUp();

    expect(await eventually(() => app.ask(1))).toEqual({ text: 'new', source: 'origin' });
    await app.write(3, 'new');
    await eventually(async () => {
      const [{ count }] = await database.query('SELECT COUNT(*) AS count FROM breakwater_log');
      expect(count).toBeLessThanOrEqual(201);
    });
  });

  it('names a whole cache for a write with too many keys, and spares the other caches', async () => {
    const app = await start({ stalenessBoundMs });
    await app.hold(1);
    await database.query(
      "INSERT INTO breakwater_outbox (created_at, changes, tags) VALUES (UTC_TIMESTAMP(3), '[]', ?)",
      ['["another-cache"]'],
    );
    await app.caughtUp();
    expect((await app.ask(1)).source).toBe('local');

    await app.transactions.run(async (tx) => {
      await tx.manager.query("UPDATE notes SET text = 'new'");
      tx.invalidate('note', ...Array.from({ length: 20_001 }, (_, n) => n + 2));
    });

    expect((await eventually(() => app.ask(1))).text).toBe('new');
    await app.caughtUp();
    expect((await logRows()).at(-1).tags).toBe('["note","note+"]');
  });
});

describe('a database that is restored', () => {
  /** Leaves a note changed and another deleted, with copies of both in Redis. */
  async function writeTheLostFuture(app) {
    await app.write(1, 'lost');
    await app.transactions.run(async (tx) => {
      await tx.manager.query('DELETE FROM notes WHERE id = 2');
      tx.invalidate('note', 2);
    });
    await app.caughtUp();
    await eventually(async () => {
      await app.cache.filter.rebuild();
      app.cache.forget(['1']);
      expect(await app.ask(1)).toEqual({ text: 'lost', source: 'redis' });
      expect(await app.ask(2)).toMatchObject({ text: undefined });
    });
  }

  it('under a running fleet is noticed, and trust returns in a new epoch', async () => {
    const app = await start();
    const restore = await backUp();
    await writeTheLostFuture(app);
    const { epoch } = app.heartbeat.state;

    await restore();

    await Promise.all([app.showsWithinBound(1, 'old'), app.showsWithinBound(2, 'old')]);
    await waitFor(() => app.heartbeat.state.epochsMinted === 1 && app.heartbeat.state.trusted);
    expect(app.heartbeat.state.epoch).not.toBe(epoch);
    expect([(await app.ask(1)).text, (await app.ask(2)).text]).toEqual(['old', 'old']);
  });

  it.each([0, 3])('while the fleet is down leaks nothing, %i log rows later', async (rows) => {
    const before = await start({ stalenessBoundMs });
    const restore = await backUp();
    await writeTheLostFuture(before);
    await before.close();
    await restore();
    for (let row = 0; row < rows; row++) {
      await database.query(
        "INSERT INTO breakwater_log SELECT MAX(position) + 1, 'other', NOW(), '[]' FROM breakwater_log",
      );
    }
    expect(await before.redis.client.get(noteKey('entry', 1))).toContain('lost');

    const after = await start({ stalenessBoundMs, redis: before.redis });

    expect([(await after.ask(1)).text, (await after.ask(2)).text]).toEqual(['old', 'old']);
  });

  it('costs one recovery when its log is empty, though writes go on', async () => {
    const app = await start();
    for (const id of [1, 2]) await app.write(id, 'new').then(() => app.caughtUp());

    await database.query('DELETE FROM breakwater_log');
    await waitFor(() => app.heartbeat.state.epochsMinted === 1);
    await (
      await beginWrite(3, 'new')
    )();
    await app.caughtUp();

    expect(app.heartbeat.state.epochsMinted).toBe(1);
  });

  it('from before the upgrade is upgraded again by the next instance that starts', async () => {
    await database.query('ALTER TABLE breakwater_outbox DROP tags');

    await (await start()).hold(1);
  });

  it('is noticed by a write that was seen in the outbox and never reached the log', async () => {
    const app = await start({ stalenessBoundMs, secondDeleteDelayMs: 50_000 });
    const restore = await backUp();
    await (
      await beginWrite(1, 'lost')
    )();
    expect((await app.ask(1, STRONG_READ)).text).toBe('lost');

    await restore();

    await waitFor(() => app.heartbeat.state.epochsMinted === 1);
    expect((await eventually(() => app.ask(1))).text).toBe('old');
  });
});
