import { eventually, waitFor } from '../support/index.js';
import { type Fleet, STRONG, UNAVAILABLE } from './fleet.js';

/** Asks through the apps' pools, so many times at once that every idle session must answer. */
async function onEverySession({ a, b }: Fleet, expression: string): Promise<unknown[]> {
  const sql = `SELECT ${expression} AS answer FROM pg_sleep(0.2)`;
  const asking = [a, b].flatMap(({ host }) => Array.from({ length: 10 }, () => host.query(sql)));
  return (await Promise.all(asking)).map(([{ answer }]) => answer);
}

/** What only PostgreSQL can do to an app. */
export function postgresCases(current: () => Fleet): void {
  it('reloads lists after a TRUNCATE, also one that cascades', async () => {
    const fleet = current();
    for (const truncate of ['TRUNCATE books', 'TRUNCATE shelves CASCADE']) {
      const [shelf] = await fleet.cachedShelves(1);
      const book = fleet.newId();
      await fleet.database.query('INSERT INTO books VALUES (?, ?)', [book, shelf]);
      await fleet.settled();
      expect((await fleet.a.shelf(shelf)).value).toEqual([book]);
      await fleet.database.query(truncate);
      expect((await fleet.a.shelf(shelf, STRONG)).value).toEqual([]);
    }
  });

  it('gives the error of a deferred constraint, which refuses the COMMIT itself', async () => {
    const fleet = current();
    await fleet.database.query('CREATE TABLE seats (seat INT UNIQUE INITIALLY DEFERRED)');
    const twice = fleet.a.transact((sql) => sql('INSERT INTO seats VALUES (1), (1)'));
    await expect(twice).rejects.toThrow(/duplicate key/);
  });

  // Behind PgBouncer the next user of a session may be another app.
  it('leaves every session with the settings that it had', async () => {
    const fleet = current();
    const [id] = await fleet.newItems(1);
    await fleet.a.item(id);
    await fleet.a.rename(id, 'new');
    await expect(fleet.a.create(id, 'twice')).rejects.toThrow(/duplicate key/);
    await fleet.settled();

    // PostgreSQL sets `transaction_isolation` anew for each transaction, but keeps its `source`.
    const changed = `ARRAY(SELECT name::text FROM pg_settings
                           WHERE source = 'session' AND name <> 'transaction_isolation')`;
    expect((await onEverySession(fleet, changed)).flat()).toEqual([]);
  });

  it('gives marked copies and 503s after a crash of the server, until it is back', async () => {
    const fleet = current();
    const id = await fleet.cachedItem();
    const [shelf] = await fleet.cachedShelves(1);
    const { server } = fleet.database;
    await server.kill();
    try {
      await Promise.all([
        expect(fleet.a.item(id, STRONG)).resolves.toMatchObject({ value: 'old', isStale: true }),
        // This loader uses the pool directly, so its error is the driver's own.
        expect(fleet.a.shelf(shelf, STRONG)).resolves.toMatchObject({ value: [], isStale: true }),
        expect(fleet.b.rename(id, 'lost')).rejects.toMatchObject(UNAVAILABLE),
      ]);
    } finally {
      await server.start();
    }
    await eventually(() => fleet.withoutRedis.rename(id, 'new'));
    await fleet.expectShown((instance) => instance.item(id), 'new');
    await fleet.connectionsGivenBack();
  });

  it('refuses writes with a 503 while the server is read-only, and still reads', async () => {
    const fleet = current();
    const [id] = await fleet.newItems(1);
    const admin = await fleet.database.connect();
    await admin('SET default_transaction_read_only = off');
    const setReadOnly = async (value: string) => {
      await admin(`ALTER SYSTEM SET default_transaction_read_only = ${value}`);
      await admin('SELECT pg_reload_conf()');
      await waitFor(async () => {
        const [row] = await fleet.database.query('SHOW transaction_read_only');
        return row.transaction_read_only === value;
      });
    };
    await setReadOnly('on');
    try {
      await eventually(() => expect(fleet.a.rename(id, 'old')).rejects.toMatchObject(UNAVAILABLE));
      expect(await fleet.a.item(id, STRONG)).toMatchObject({ value: 'old', isStale: false });
    } finally {
      await setReadOnly('off');
    }
    await eventually(() => fleet.a.rename(id, 'new'));
    await fleet.expectShown((instance) => instance.item(id), 'new');
  });
}

/** For a database whose transactions all see one snapshot. */
export function isolationCases(current: () => Fleet, level: string): void {
  it('runs a transaction again when another changed its row first', async () => {
    const fleet = current();
    const [id] = await fleet.newItems(1);
    let attempts = 0;
    await fleet.a.transact(async (sql) => {
      const [{ stock }] = await sql('SELECT stock FROM items WHERE id = ?', [id]);
      if (++attempts === 1) {
        await fleet.database.query('UPDATE items SET stock = 5 WHERE id = ?', [id]);
      }
      await sql('UPDATE items SET stock = ? WHERE id = ?', [stock - 1, id]);
    });
    const rows = await fleet.database.query('SELECT stock FROM items WHERE id = ?', [id]);
    expect({ attempts, rows }).toEqual({ attempts: 2, rows: [{ stock: 4 }] });
  });

  it('logs every write of a burst on all instances, and takes none for a restore', async () => {
    const fleet = current();
    const instances = [fleet.a, fleet.b, fleet.withoutRedis];
    const ids = await fleet.newItems(instances.length);
    for (const id of ids) await fleet.cacheEverywhere((instance) => instance.item(id));
    for (let round = 0; round <= 10; round++) {
      await Promise.all(instances.map((instance, at) => instance.rename(ids[at], `v${round}`)));
    }
    for (const id of ids) await fleet.expectShown((instance) => instance.item(id), 'v10');
    await fleet.settled();
    expect(instances.map((instance) => instance.heartbeat().epochsMinted)).toEqual([0, 0, 0]);
  });

  it("leaves that level in force for the app's own queries", async () => {
    const levels = await onEverySession(current(), "current_setting('transaction_isolation')");
    expect(new Set(levels)).toEqual(new Set([level]));
  });

  if (level !== 'serializable') return;

  it('runs a transaction again when its COMMIT is refused as not serializable', async () => {
    const fleet = current();
    const [mine, theirs] = await fleet.newItems(2);
    const other = await fleet.database.connect();
    // Each sets its own item's stock from the other's. Whoever commits second is refused.
    const copyStock = async (sql, from, to) => {
      const [{ stock }] = await sql('SELECT stock FROM items WHERE id = ?', [from]);
      await sql('UPDATE items SET stock = ? WHERE id = ?', [stock + 1, to]);
    };
    let attempts = 0;
    await fleet.a.transact(async (sql) => {
      await copyStock(sql, theirs, mine);
      if (++attempts > 1) return;
      await other('BEGIN');
      await copyStock(other, mine, theirs);
      await other('COMMIT');
    });
    const rows = await fleet.database.query('SELECT stock FROM items WHERE id = ?', [mine]);
    expect({ attempts, rows }).toEqual({ attempts: 2, rows: [{ stock: 12 }] });
  });
}

/** Hanging up would free them, but a frozen process, or one behind a broken network, does not. */
export async function expectRowsFreedAfterSilence(fleet: Fleet): Promise<void> {
  const [id] = await fleet.newItems(1);
  const silent = await fleet.start();
  const stalled = silent.transact(async (sql) => {
    await sql("UPDATE items SET name = 'lost' WHERE id = ?", [id]);
    silent.toDatabase.silence();
    await sql('SELECT 1');
  });
  await expect(stalled).rejects.toMatchObject(UNAVAILABLE);
  try {
    await eventually(() => fleet.a.rename(id, 'new'));
    expect(await fleet.nameOf(id)).toBe('new');
  } finally {
    silent.cutOff();
  }
}
