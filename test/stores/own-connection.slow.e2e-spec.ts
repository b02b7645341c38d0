import dns from 'node:dns';
import { Logger, NotFoundException } from '@nestjs/common';
import mysql from 'mysql2/promise';
import pg from 'pg';
import { DataSource } from 'typeorm';
import { freePort } from '../../src/tools/launcher/ports.js';
import { DatabaseUnavailableError } from '../../src/lib/stores/database/errors.js';
import {
  BreakwaterModule,
  CacheService,
  createBreakwaterTables,
  Database,
  Heartbeat,
  watch,
} from '../../src/lib/index.js';
import { breakwaterOn, startHostApp } from '../support/host-app.js';
import { otherClient } from '../support/host-database.js';
import { eventually, freshDatabase, freshProxy, freshRedis, waitFor } from '../support/index.js';
import { startPostgres } from '../support/postgres.js';

let postgres, redis;
const stops = [];

beforeAll(async () => {
  Logger.overrideLogger(false);
  [postgres, redis] = await Promise.all([startPostgres(), freshRedis()]);
});
afterEach(async () => {
  jest.restoreAllMocks();
  for (const stop of stops.splice(0)) await stop();
});

const changed = (url, parts) => Object.assign(new URL(url), parts).href;

function poolOn(url, options = {}) {
  const pool = url.startsWith('mysql')
    ? mysql.createPool({ uri: url, ...options })
    : new pg.Pool({ connectionString: url, ...options });
  stops.unshift(() => pool.end());
  return pool;
}

async function dataSourceOn(options) {
  const dataSource = await new DataSource(options).initialize();
  stops.unshift(() => dataSource.destroy());
  return dataSource;
}

async function createDatabase(type) {
  const database = await (type === 'mysql' ? freshDatabase() : postgres.createDatabase());
  const pool = poolOn(database.url);
  await createBreakwaterTables(pool);
  await stops.shift()();
  return database;
}

async function start(source, { features = [], isTrusted = true } = {}) {
  const imports = [breakwaterOn(redis, source), BreakwaterModule.forFeature(features)];
  const { app, close } = await startHostApp({ imports });
  stops.unshift(close);
  const heartbeat = app.get(Heartbeat);
  await waitFor(() => heartbeat.state.trusted === isTrusted);
  let key = 0;
  return {
    close,
    heartbeat,
    presence: app.get(Database).presence,
    /** Runs `load` as a cached method with a key that nobody has read. */
    call: (load) =>
      app.get(CacheService).getOrLoad({ name: 'call', key: key++, dependsOn: () => [] }, load),
    async beats(outcome, count = 3) {
      const before = heartbeat.state.beats[outcome];
      await waitFor(() => heartbeat.state.beats[outcome] >= before + count);
    },
  };
}

/** An account of the test's own, which it may limit or give another password. */
async function accountOn(type, database) {
  const name = database.name;
  const account = type === 'mysql' ? `'${name}'@'%'` : name;
  await database.query(`CREATE USER ${account}`);
  const tables = type === 'mysql' ? `${name}.*` : 'ALL TABLES IN SCHEMA public';
  await database.query(`GRANT ALL ON ${tables} TO ${account}`);
  const limit = type === 'mysql' ? 'WITH MAX_USER_CONNECTIONS' : 'CONNECTION LIMIT';
  return {
    url: changed(database.url, { username: name, password: '' }),
    alter: (change) => database.query(`ALTER USER ${account} ${change}`),
    limitTo: (count) => database.query(`ALTER USER ${account} ${limit} ${count}`),
  };
}

/** As an ORM or an app does that keeps nothing of the driver's error. */
const wrapped = (query) => query.catch(() => Promise.reject(new Error('The query failed')));
const OUTAGE = { status: 503, code: 'origin-failed' };

describe.each(['mysql', 'postgres'])('on %s', (type) => {
  const ONE = type === 'mysql' ? { connectionLimit: 1 } : { max: 1 };
  const borrow = (pool) => (type === 'mysql' ? pool.getConnection() : pool.connect());

  describe("Breakwater's own connections", () => {
    it("keep trust while the app's pool is full, are two, and close at shutdown", async () => {
      const proxy = await freshProxy((await createDatabase(type)).url);
      const pool = poolOn(proxy.url, ONE);
      const held = await borrow(pool);
      stops.unshift(() => held.release());

      const app = await start({ pool });
      await app.beats('completed');

      await waitFor(() => proxy.connections === 3);
      await app.close();
      await waitFor(() => proxy.connections === 1);
    });

    it("stay out of TypeORM's log, and follow a DataSource that is initialized again", async () => {
      const { url } = await createDatabase(type);
      const [first, second] = [await freshProxy(url), await freshProxy(url)];
      const dataSource = await dataSourceOn({ type, url: first.url });
      const logQuery = jest.spyOn(dataSource.logger, 'logQuery');

      const app = await start({ dataSource });
      await app.beats('completed');
      expect(logQuery).not.toHaveBeenCalled();

      await dataSource.destroy();
      dataSource.driver.options.url = second.url;
      await dataSource.initialize();
      await waitFor(() => first.connections === 0);
      await app.beats('completed');
    });

    it('are not needed for the boot, or for a call, if the server has no room for them', async () => {
      const database = await createDatabase(type);
      await database.query('CREATE TABLE notes (id INT PRIMARY KEY)');
      const account = await accountOn(type, database);
      await account.limitTo(1);
      const pool = poolOn(account.url, { ...ONE, ...(type === 'postgres' && { min: 1 }) });
      await pool.query('SELECT 1');

      const features = [watch('notes', { by: ['id'] })];
      const app = await start({ pool }, { features, isTrusted: false });
      await app.beats('failed', 6);
      expect(await app.call(() => pool.query('SELECT * FROM notes').then(() => 7))).toBe(7);

      await account.limitTo(3);
      await waitFor(() => app.heartbeat.state.trusted);
    });

    it("are set up by the pool's listeners", async () => {
      const database = await createDatabase(type);
      let pool;
      if (type === 'mysql') {
        pool = poolOn(changed(database.url, { pathname: '/information_schema' }));
        pool.on('connection', (connection) => connection.query(`USE ${database.name}`));
      } else {
        await database.query('ALTER SCHEMA public RENAME TO app');
        pool = poolOn(database.url).on('connect', (client) => client.query('SET search_path=app'));
      }

      await (await start({ pool })).beats('completed', 1);
    });
  });

  describe('the database is away', () => {
    it('while it is silent, and back when it answers', async () => {
      const proxy = await freshProxy((await createDatabase(type)).url);
      const pool = poolOn(proxy.url);
      const { presence } = await start({ pool });
      stops.unshift(() => proxy.restore());

      proxy.silence();
      const query = pool.query('SELECT 1');
      await expect(presence.unlessAway(() => query)).rejects.toThrow(DatabaseUnavailableError);
      expect(presence.isAway).toBe(true);

      proxy.restore();
      await waitFor(() => !presence.isAway);
      await presence.unlessAway(() => query);
    });

    it("not while only Breakwater's connections are silent", async () => {
      const database = await createDatabase(type);
      const [ours, apps] = [await freshProxy(database.url), await freshProxy(database.url)];
      const name = await freshProxy(ours.url);
      const pool = poolOn(name.url, ONE);
      name.leadTo(apps.url);
      await pool.query('SELECT 1');
      name.leadTo(ours.url);
      const app = await start({ pool });
      stops.unshift(() => ours.restore());

      ours.silence();

      await app.presence.unlessAway(() => app.beats('failed', 2));
    });

    it("no longer once a call is answered on an ORM's own pool", async () => {
      const { url } = await createDatabase(type);
      const proxy = await freshProxy(url);
      const app = await start({ url: proxy.url });
      const pool = poolOn(url);
      proxy.cut();
      await waitFor(() => app.presence.isAway);

      await eventually(() => app.call(() => pool.query('SELECT 1').then(() => 7)));
    });
  });

  describe("a load's failure", () => {
    let database, app;
    beforeAll(async () => (database = await createDatabase(type)));
    beforeEach(async () => (app = await start({ pool: poolOn(database.url) })));

    it('is an outage if its connection is lost, whatever it then throws', async () => {
      const proxy = await freshProxy(database.url);
      const pool = poolOn(proxy.url).on('error', () => undefined);
      const hold = proxy.holdReply(/4242/);

      const call = app.call(() => wrapped(pool.query('SELECT 4242')));
      await hold.reached;
      proxy.cut();

      await expect(call).rejects.toMatchObject(OUTAGE);
    });

    it('is an outage if the server has too many connections', async () => {
      const account = await accountOn(type, database);
      await account.limitTo(1);
      await poolOn(account.url).query('SELECT 1');
      const pool = poolOn(account.url);

      await expect(app.call(() => wrapped(pool.query('SELECT 1')))).rejects.toMatchObject(OUTAGE);
    });

    it.each([
      ['has two addresses that refuse', null, 'ECONNREFUSED'],
      ['is not found', { syscall: 'getaddrinfo', code: 'ENOTFOUND' }, 'ENOTFOUND'],
    ])('is an outage if the host %s', async (_, failure, code) => {
      const port = await freePort();
      const addresses = [
        { address: '127.0.0.1', family: 4 },
        { address: '::ffff:127.0.0.1', family: 6 },
      ];
      const { lookup } = dns;
      jest.spyOn(dns, 'lookup').mockImplementation((host, ...rest) => {
        if (host !== 'db.test') return lookup(host, ...rest);
        const error = failure && Object.assign(new Error(code), failure);
        return process.nextTick(rest.at(-1), error, addresses);
      });
      const pool = poolOn(changed(database.url, { hostname: 'db.test', port }));

      const error = await app.call(() => wrapped(pool.query('SELECT 1'))).catch((one) => one);

      expect(error).toMatchObject(OUTAGE);
      expect(error.cause.cause.code).toBe(code);
    });

    it('is its own if it has coped with a lost connection', async () => {
      const replica = poolOn(changed(database.url, { port: await freePort() }));
      const missing = new NotFoundException();

      const call = app.call(() => replica.query('SELECT 1').catch(() => Promise.reject(missing)));

      await expect(call).rejects.toBe(missing);
    });

    it("is its own if a healthy server, or the app's full pool, has refused", async () => {
      const impatient = { waitForConnections: false };
      const timeouts = { connectionTimeoutMillis: 300, statement_timeout: 50 };
      const pool = poolOn(database.url, { ...ONE, ...(type === 'mysql' ? impatient : timeouts) });
      const [sql, code] =
        type === 'mysql'
          ? ["SIGNAL SQLSTATE '40001' SET MYSQL_ERRNO = 1213", 'ER_LOCK_DEADLOCK']
          : ['SELECT pg_sleep(5)', '57014'];
      await eventually(() => pool.query('SELECT 1'));
      await expect(app.call(() => pool.query(sql))).rejects.toMatchObject({ code });

      const held = await eventually(() => borrow(pool));
      stops.unshift(() => held.release());
      await expect(app.call(() => pool.query('SELECT 1'))).rejects.toThrow(
        /No connections available|timeout exceeded/,
      );
    });
  });
});

it('a stalled event loop is no outage', async () => {
  const { url } = await createDatabase('mysql');
  const app = await start({ url });
  const stall = () => Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 1300);

  const stalls = async () => {
    for (let count = 0; count < 3; count++) {
      void app.heartbeat.beat().catch(() => undefined);
      await new Promise(setImmediate);
      stall();
    }
    await app.beats('completed');
  };

  await app.presence.unlessAway(stalls);
});

it('a blocked mover stops no heartbeat, and a locked outbox is no outage', async () => {
  const { url } = await createDatabase('mysql');
  const app = await start({ url });
  const other = await otherClient(url);
  stops.unshift(() => other('UNLOCK TABLES'));
  const { failed } = app.heartbeat.state.beats;

  await other(
    "INSERT INTO breakwater_outbox (created_at, changes) VALUES (UTC_TIMESTAMP(3), '[]')",
  );
  await other('START TRANSACTION');
  await other('SELECT 1 FROM breakwater_log FOR UPDATE');
  await app.beats('completed', 10);
  expect(app.heartbeat.state).toMatchObject({ pendingWrites: 1, beats: { failed } });

  await other('ROLLBACK');
  await other('LOCK TABLES breakwater_outbox WRITE');
  await app.presence.unlessAway(() => app.beats('failed', 2));
});

it('a refused login only ends trust, and a password that is changed in place is used', async () => {
  const database = await createDatabase('mysql');
  const account = await accountOn('mysql', database);
  const proxy = await freshProxy(account.url);
  const pool = poolOn(proxy.url, { allowPublicKeyRetrieval: true });
  const app = await start({ pool });

  await account.alter("IDENTIFIED BY 'rotated'");
  proxy.cut();
  proxy.restore();
  await app.presence.unlessAway(() => waitFor(() => !app.heartbeat.state.trusted));

  pool.pool.config.connectionConfig.password = 'rotated';
  await waitFor(() => app.heartbeat.state.trusted);
});

it("pg's password, which its pool hides, is read again for each login", async () => {
  const proxy = await freshProxy((await createDatabase('postgres')).url);
  const { hostname: host, port, username: user, pathname } = new URL(proxy.url);
  const passwords = [];
  class Client extends pg.Client {
    constructor(options) {
      super(options);
      passwords.push(this.password);
    }
  }
  const [first, second] = [() => 'first', () => 'second'];
  const pool = new pg.Pool({
    host,
    port,
    user,
    database: pathname.slice(1),
    password: first,
    Client,
  });
  stops.unshift(() => pool.end());
  const app = await start({ pool });
  expect(new Set(passwords)).toEqual(new Set([first]));

  pool.options.password = second;
  proxy.cut();
  proxy.restore();

  await app.beats('completed');
  expect(passwords.at(-1)).toBe(second);
});

it("TypeORM's replication keeps its primary through an outage", async () => {
  const { url } = await createDatabase('mysql');
  const proxy = await freshProxy(url);
  const replication = { master: { url: proxy.url }, slaves: [{ url }] };
  const dataSource = await dataSourceOn({ type: 'mysql', replication });
  const app = await start({ dataSource });

  proxy.cut();
  await app.beats('failed', 6);
  proxy.restore();

  await dataSource.transaction((manager) => manager.query('SELECT 1'));
  await app.beats('completed');
});

it("the app's sessions keep their settings", async () => {
  const pool = poolOn((await createDatabase('mysql')).url, { connectionLimit: 1 });
  pool.on('connection', (connection) => connection.query('SET autocommit = 0'));

  await (await start({ pool })).beats('completed');

  expect((await pool.query('SELECT @@autocommit + 0 AS isOn'))[0]).toEqual([{ isOn: 0 }]);
});
