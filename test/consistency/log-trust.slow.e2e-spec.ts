// When the log proves nothing: after a restore that no instance saw, on a replica, and in hiding.
import { Freshness } from '../../src/lib/core/log/freshness.js';
import { Clock } from '../../src/lib/support/clock.js';
import { createBreakwaterTables, installTriggers } from '../../src/lib/index.js';
import { outboxDrained } from '../support/freshness.js';
import { stopApps, warnings } from '../support/host-app.js';
import { eventually, freshDatabase, freshRedis, privateMysql, waitFor } from '../support/index.js';
import { poolOn, startPoolApp, USERS, users } from '../support/pool-app.js';
import { startPostgres } from '../support/postgres.js';

const TABLES = ['users', 'breakwater_outbox', 'breakwater_log', 'breakwater_epoch'];
const SERVERS = {
  MySQL: {
    launch: () => privateMysql(),
    create: (server) => freshDatabase(server),
    setReadOnly: (isOn) => database.query(`SET GLOBAL read_only = ${isOn}`),
    failOver: () => database.query('SET GLOBAL server_id = 77'),
    listTables: 'SHOW TABLES',
  },
  PostgreSQL: {
    launch: () => startPostgres(),
    create: (server) => server.createDatabase(),
    async setReadOnly(isOn) {
      await database.query(`ALTER SYSTEM SET default_transaction_read_only = ${isOn}`);
      await database.query('SELECT pg_reload_conf()');
    },
    failOver: (server) => server.restart(),
    listTables: "SELECT tablename FROM pg_tables WHERE schemaname = 'public'",
  },
};
let database, redis;

async function start(url = database.url) {
  const app = await startPoolApp(url, redis);
  await app.trusted();
  return app;
}

async function setUp(given) {
  [database, redis] = [given, await freshRedis()];
  await database.query(USERS);
  await database.query("INSERT INTO users VALUES (1, 'good')");
  const pool = poolOn(database.url);
  await createBreakwaterTables(pool);
  await installTriggers(pool, [users]);
  await pool.end();
}

/** Gives a function that puts the rows back. Those that the triggers add meanwhile are replaced. */
async function backUp() {
  for (const table of TABLES) {
    await database.query(`CREATE TABLE old_${table} AS SELECT * FROM ${table}`);
  }
  return async () => {
    for (const table of TABLES) {
      await database.query(`DELETE FROM ${table}`);
      await database.query(`INSERT INTO ${table} SELECT * FROM old_${table}`);
    }
  };
}

/** Leaves an entry in Redis that holds the write, with a stamp from before it. */
async function writeAndRead(app) {
  await database.query("UPDATE users SET email = 'bad'");
  expect(await app.ask(1)).toEqual(['bad', 'origin']);
  await outboxDrained(database);
}

afterEach(stopApps);

describe.each(Object.keys(SERVERS))('on %s', (name) => {
  const { launch, create, setReadOnly, failOver, listTables } = SERVERS[name];
  let server;
  beforeAll(async () => (server = await launch()));
  beforeEach(async () => setUp(await create(server)));

  it.each(['running', 'stopped'])(
    'serves no lost write after a restore while the fleet is stopped, from a backup of it %s',
    async (state) => {
      let app = await start();
      if (state === 'stopped') await app.close();
      const restore = await backUp();
      if (state === 'stopped') app = await start();
      await writeAndRead(app);
      await app.close();

      await restore();

      expect(await (await start()).ask(1)).toEqual(['good', 'origin']);
    },
  );

  it('keeps the entries in Redis through a rolling restart, and through a full one', async () => {
    const first = await start();
    await first.warm(1);

    const second = await start();
    await first.close();
    expect(await second.ask(1)).toEqual(['good', 'redis']);

    await second.close();
    expect(await (await start()).ask(1)).toEqual(['good', 'redis']);
  });

  it('keeps them when several instances stop at the same time', async () => {
    const apps = [];
    for (let count = 0; count < 5; count++) apps.push(await start());
    await apps[0].warm(1);

    await Promise.all(apps.map((app) => app.close()));

    expect(await (await start()).ask(1)).toEqual(['good', 'redis']);
  });

  it('drops its copies after a failover that left no trace in the log', async () => {
    const app = await start();
    await app.warm(1);
    // To the instance, this is the same as a write that only its load has seen, and that is lost.
    await app.transactions.run(async (tx) => {
      await tx.query("UPDATE users SET email = 'on the new server'");
      await tx.query('DELETE FROM breakwater_outbox');
    });
    const { epoch } = app.heartbeat.state;

    await failOver(server);

    await waitFor(() => ![epoch, undefined].includes(app.heartbeat.state.epoch));
    expect((await eventually(() => app.ask(1)))[0]).toBe('on the new server');
  });

  it('has no trust while the server is read-only, says why, and still reads', async () => {
    const app = await start();
    await app.warm(1);
    const { epoch } = app.heartbeat.state;

    await setReadOnly(true);
    try {
      await waitFor(() => !app.heartbeat.state.trusted);
      // A value from a replica must get no stamp that an instance on the primary would accept.
      const freshness = app.app.get(Freshness);
      const loads = [freshness.beforeQuery([]), freshness.asOf(app.app.get(Clock).now())];
      expect(loads.map(({ stamp }) => stamp.epoch)).not.toContain(epoch);
      expect(await app.ask(1)).toEqual(['good', 'origin']);
      const late = await startPoolApp(database.url, redis);
      expect(await late.ask(1)).toEqual(['good', 'origin']);
      expect(late.heartbeat.state.trusted).toBe(false);
      expect(warnings.join()).toContain(`not trusted: ${name} is read-only`);
    } finally {
      await setReadOnly(false);
    }

    await app.warm(1);
    expect(warnings.join()).not.toContain('back in time');
  });

  it('caches again after a test suite has emptied every table, in either way', async () => {
    const tables = (await database.query(listTables)).map((row) => Object.values(row)[0]);
    const empty = async (how) => {
      // The outbox comes after `users`, so that it loses what the triggers have recorded.
      for (const table of new Set(['users', ...tables])) await database.query(`${how} ${table}`);
    };
    await empty('TRUNCATE TABLE');
    const app = await startPoolApp(database.url, redis);
    await database.query("INSERT INTO users VALUES (1, 'first')");
    await app.trusted();
    await app.warm(1);

    await empty('DELETE FROM');

    expect((await app.ask(1))[0]).toBeUndefined();
    await database.query("INSERT INTO users VALUES (1, 'second')");
    await app.trusted();
    await app.warm(1);
    expect(await app.ask(1)).toEqual(['second', 'local']);
    // The next boot needs the fingerprints, to tell what has changed while no instance ran.
    const fingerprints = "SELECT 1 FROM breakwater_instances WHERE id LIKE '@%'";
    await waitFor(async () => (await database.query(fingerprints)).length > 0);
  });
});

it('drops its copies when it is back on the primary after a time on a replica', async () => {
  await setUp(await freshDatabase(await privateMysql()));
  const app = await start();
  const [{ id }] = await database.query('SELECT @@server_id AS id');
  await app.warm(1);
  // To the instance, this is the same as a load from a replica that no heartbeat has met yet.
  await app.transactions.run(async (tx) => {
    await tx.query("UPDATE users SET email = 'on the primary'");
    await tx.query('DELETE FROM breakwater_outbox');
  });

  await database.query('SET GLOBAL read_only = ON');
  await database.query('SET GLOBAL server_id = 78');
  await waitFor(() => app.heartbeat.beat().catch((error) => /read-only/.test(error.message)));
  await database.query(`SET GLOBAL server_id = ${id}`);
  await database.query('SET GLOBAL read_only = OFF');
  await app.trusted();

  expect((await app.ask(1))[0]).toBe('on the primary');
});

describe('under row-level security', () => {
  let server, url;
  beforeAll(async () => {
    server = await startPostgres();
    await (await server.createDatabase()).query('CREATE ROLE app LOGIN');
  });
  beforeEach(async () => {
    await setUp(await server.createDatabase());
    await database.query(
      'GRANT SELECT, INSERT, UPDATE, DELETE ON ALL TABLES IN SCHEMA public TO app',
    );
    url = Object.assign(new URL(database.url), { username: 'app' }).href;
  });

  it.each([
    ['breakwater_outbox', ''],
    ['breakwater_outbox', 'CREATE POLICY few ON breakwater_outbox USING (id < 0)'],
    ['breakwater_log', 'CREATE POLICY others ON breakwater_log TO postgres USING (true)'],
    ['breakwater_epoch', ''],
  ])('has no trust until the role can read all of %s %s', async (table, policy) => {
    const app = await start(url);
    await app.warm(1);

    await database.query(`ALTER TABLE ${table} ENABLE ROW LEVEL SECURITY; ${policy}`);
    await database.query("UPDATE users SET email = 'new'");

    expect(await app.ask(1)).toEqual(['new', 'origin']);
    expect(app.heartbeat.state.trusted).toBe(false);
    expect(warnings.join()).toContain(`row-level security can hide rows of ${table} `);

    await database.query(`CREATE POLICY everything ON ${table} TO app USING (true)`);
    await app.warm(1);
    expect(await app.ask(1)).toEqual(['new', 'local']);
    expect(app.heartbeat.state.epochsMinted).toBe(0);
  });

  it('starts one epoch, and not one for each check, while it cannot store a fingerprint', async () => {
    await database.query('ALTER TABLE breakwater_instances ENABLE ROW LEVEL SECURITY');
    const app = await start(url);
    const epoch = () => database.query('SELECT token FROM breakwater_epoch');
    const before = await epoch();

    await expect(app.schema.check()).rejects.toThrow(/row-level security/);

    expect(await epoch()).toEqual(before);
    await database.query('ALTER TABLE breakwater_instances DISABLE ROW LEVEL SECURITY');
    await app.warm(1);
  });
});
