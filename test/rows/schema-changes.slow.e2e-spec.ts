// Changes that no trigger records. Each has a table of its own, so that all share one wait.
import { randomBytes } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import mysql from 'mysql2/promise';
import pg from 'pg';
import { unheard } from '../../src/lib/stores/database/unheard.js';
import { Freshness } from '../../src/lib/core/log/freshness.js';
import { VIEWS_TAG } from '../../src/lib/rows/watched-tables.js';
import { MysqlFacts } from '../../src/lib/rows/catalog/mysql-facts.js';
import { PostgresFacts } from '../../src/lib/rows/catalog/postgres-facts.js';
import { queryableOf } from '../../src/lib/stores/database/queryable.js';
import {
  BreakwaterModule,
  CacheService,
  checkSchema,
  createBreakwaterTables,
  defineCache,
  installTriggers,
  keys,
  Transactions,
  watch,
} from '../../src/lib/index.js';
import { breakwaterOn, startHostApp, untilTrusted } from '../support/host-app.js';
import {
  atEndOfFile,
  describeOnMariadb,
  eventually,
  freshDatabase,
  freshRedis,
  privateMariadb,
  privateMysql,
  waitFor,
} from '../support/index.js';
import { keptLog } from '../support/kept-log.js';
import { startPostgres } from '../support/postgres.js';

const BOUND_MS = 2000;
const ONE = '00000000-0000-0000-0000-000000000001';
const plain = (name) => `CREATE TABLE ${name} (id int PRIMARY KEY, code varchar(40))`;
let redis;
const running = [];

beforeAll(async () => (redis = await freshRedis()));
afterEach(async () => {
  jest.restoreAllMocks();
  for (const close of running.splice(0)) await close();
});

function poolOn(url) {
  const pool = url.startsWith('postgres')
    ? new pg.Pool({ connectionString: url }).on('error', () => undefined)
    : mysql.createPool(url);
  atEndOfFile(() => pool.end());
  return pool;
}

/** `cases` gives each table's name, with how it is created if that is not `plain`. */
async function setUp(database, cases) {
  // It plays another program, so the instances in this process must not hear it.
  const admin = poolOn(database.url).on('acquire', (connection) => unheard.add(connection));
  const run = async (statements) => {
    for (const sql of statements) await (typeof sql === 'string' ? admin.query(sql) : sql(admin));
  };
  for (const [name, { create = [plain(name)] }] of Object.entries(cases)) {
    await run([...create, `INSERT INTO ${name} VALUES (1, '1'), (2, '1')`]);
  }
  const tables = new Map(Object.keys(cases).map((name) => [name, watch(name, { by: ['code'] })]));
  await createBreakwaterTables(admin);
  const install = () => installTriggers(admin, tables.values());
  await install();
  return { database, admin, tables, run, install };
}

/** An instance that caches the ids of a table's rows, under `table` or `table=code`. */
async function start({ database, tables }, url = database.url) {
  const pool = poolOn(url);
  const idsOf = async (key) => {
    const [name, code] = key.split('=');
    const where = code ? `WHERE code = '${code.toLowerCase().replace('_', ' ')}'` : '';
    const rows = await queryableOf(pool).query(`SELECT id FROM ${name} ${where} ORDER BY id`);
    return rows.map(({ id }) => id);
  };
  const ids = defineCache({
    name: 'ids',
    version: 1,
    key: keys.text,
    loadOne: idsOf,
    dependsOn: (key) => [tables.get(key.split('=')[0]).where({ code: key.split('=')[1] })],
    timeoutMs: 20_000,
  });
  const warnings = [];
  const logger = keptLog(warnings);
  const options = { pool, keyPrefix: database.name, disable: ['hotKeys'] };
  const { app, close } = await startHostApp(
    {
      imports: [
        breakwaterOn(redis, options),
        BreakwaterModule.forFeature([ids, ...tables.values()]),
      ],
    },
    { logger },
  );
  running.push(close);
  await untilTrusted(app);
  const read = (key) => app.get(CacheService).read(ids, key, { consistency: 'strong' });
  return {
    app,
    warnings,
    idsOf,
    read,
    stop: () => running.pop()(),
    cached: (...some) =>
      Promise.all(some.map((key) => waitFor(async () => (await read(key)).source === 'local'))),
    /** The keys whose cached value differs from the database's. */
    async stale(some) {
      const wrong = [];
      for (const key of some) {
        if ((await read(key)).value.join() !== (await idsOf(key)).join()) wrong.push(key);
      }
      return wrong;
    },
  };
}

/** What loading a dump of one table does. */
const reload = (name) => async (admin) => {
  const [triggers] = await admin.query(`SHOW TRIGGERS LIKE '${name}'`);
  await admin.query(`DROP TABLE ${name}`);
  await admin.query(plain(name));
  for (const { Trigger, Timing, Event, Statement } of triggers) {
    await admin.query(
      `CREATE TRIGGER ${Trigger} ${Timing} ${Event} ON ${name} FOR EACH ROW ${Statement}`,
    );
  }
};
const dropDeleteTrigger = (name) => async (admin) => {
  const [triggers] = await admin.query(`SHOW TRIGGERS LIKE '${name}'`);
  await admin.query(`DROP TRIGGER ${triggers.find(({ Event }) => Event === 'DELETE').Trigger}`);
};
const parent = (name) => [
  `CREATE TABLE ${name} (id int PRIMARY KEY)`,
  `INSERT INTO ${name} VALUES (1), (2)`,
];
const cascade = (child, name) =>
  `ALTER TABLE ${child} ADD FOREIGN KEY (id) REFERENCES ${name} (id) ON DELETE CASCADE`;
const inTwoParts = (name) => [
  `${plain(name)} PARTITION BY RANGE (id) (PARTITION p0 VALUES LESS THAN (2), PARTITION p1 VALUES LESS THAN MAXVALUE)`,
];

// `change` is made first. A case with `why` leaves the triggers unfit, and `later` is a write that they miss.
const MYSQL_CASES = (other) => ({
  truncated: { change: ['TRUNCATE truncated'] },
  reloaded: { change: [reload('reloaded')] },
  shortened: {
    create: inTwoParts('shortened'),
    change: ['ALTER TABLE shortened DROP PARTITION p0'],
  },
  hollowed: {
    create: inTwoParts('hollowed'),
    change: ['ALTER TABLE hollowed TRUNCATE PARTITION p0'],
  },
  swapped: {
    change: [plain('fresh'), 'RENAME TABLE swapped TO former, fresh TO swapped'],
    why: /No triggers record the changes to swapped/,
    later: "INSERT INTO swapped VALUES (3, '1')",
  },
  retyped: {
    create: ['CREATE TABLE retyped (id int PRIMARY KEY, code int)'],
    change: ['ALTER TABLE retyped MODIFY code varchar(40)'],
    key: 'retyped=2',
    why: /made before code became varchar/,
    later: "INSERT INTO retyped VALUES (3, '2')",
  },
  untriggered: {
    change: [dropDeleteTrigger('untriggered')],
    why: /No triggers record the changes to untriggered/,
    later: 'DELETE FROM untriggered',
  },
  cascaded: {
    change: [...parent('owners'), cascade('cascaded', 'owners')],
    why: /cascades from owners to cascaded/,
    later: 'DELETE FROM owners',
  },
  grandchild: {
    create: [plain('grandchild'), ...parent('middle'), cascade('grandchild', 'middle')],
    change: [...parent('top'), cascade('middle', 'top')],
    why: /cascades from top to grandchild/,
    later: 'DELETE FROM top',
  },
  abroad: {
    change: [...parent(`${other}.owners`), cascade('abroad', `${other}.owners`)],
    why: /owners, which is in another database/,
    later: `DELETE FROM ${other}.owners`,
    isBeyondTriggers: true,
  },
  myisam: {
    change: ['ALTER TABLE myisam ENGINE=MyISAM'],
    why: /MyISAM, has no transactions/,
    async later(admin) {
      const session = await admin.getConnection();
      for (const sql of ['BEGIN', 'DELETE FROM myisam', 'ROLLBACK']) await session.query(sql);
      session.release();
    },
    isBeyondTriggers: true,
  },
});

const inTwoTables = (name) => [
  `CREATE TABLE ${name} (id int, code text) PARTITION BY RANGE (id)`,
  `CREATE TABLE ${name}_0 PARTITION OF ${name} FOR VALUES FROM (0) TO (2)`,
  `CREATE TABLE ${name}_1 PARTITION OF ${name} DEFAULT`,
];
const POSTGRES_CASES = () => ({
  detached: {
    create: inTwoTables('detached'),
    change: ['ALTER TABLE detached DETACH PARTITION detached_0'],
  },
  rewritten: { change: ['ALTER TABLE rewritten ALTER id TYPE int USING id + 10'] },
  relabelled: {
    create: [
      "CREATE TYPE digit AS ENUM ('1', '2')",
      'CREATE TABLE relabelled (id int, code digit)',
    ],
    change: ["ALTER TYPE digit RENAME VALUE '2' TO '3'; ALTER TYPE digit RENAME VALUE '1' TO '2'"],
    key: 'relabelled=2',
  },
  swapped: {
    change: [`ALTER TABLE swapped RENAME TO former; CREATE TABLE swapped (LIKE former)`],
    why: /No triggers record the changes to swapped/,
    later: "INSERT INTO swapped VALUES (3, '1')",
  },
  retyped: {
    change: ['ALTER TABLE retyped ALTER code TYPE uuid USING gen_random_uuid()'],
    key: `retyped=${ONE}`,
    why: /made before code became uuid/,
    later: `INSERT INTO retyped VALUES (3, '${ONE}')`,
  },
  disabled: {
    change: ['ALTER TABLE disabled DISABLE TRIGGER USER'],
    why: /trigger on disabled is disabled/,
    later: 'DELETE FROM disabled',
  },
  secured: {
    change: ['ALTER TABLE secured ENABLE ROW LEVEL SECURITY'],
    why: /secured has row-level security/,
    isBeyondTriggers: true,
  },
});

function onEveryServer(createDatabase, casesFor, enumType) {
  async function withCases() {
    const cases = casesFor((await createDatabase()).name);
    const all = Object.entries(cases).map(([name, one]) => ({ key: name, ...one }));
    const stores = await setUp(await createDatabase(), { ...cases, untouched: {} });
    const changeAll = () => stores.run(all.flatMap(({ change }) => change));
    return { stores, all, changeAll, changed: all.map(({ key }) => key) };
  }

  it('is current within the bound, caches nothing that the triggers miss, and resumes once they fit', async () => {
    const { stores, all, changeAll, changed } = await withCases();
    const host = await start(stores);
    await host.cached(...changed, 'untouched');
    expect(await checkSchema(stores.admin)).toMatchObject({ problems: [], warnings: [] });

    await changeAll();
    await sleep(BOUND_MS);

    expect(await host.stale(changed)).toEqual([]);
    expect((await host.read('untouched')).source).toBe('local');
    const unfit = all.filter(({ why }) => why);
    const report = await checkSchema(stores.admin, stores.tables.values());
    for (const { why } of unfit) {
      await eventually(() => expect(host.warnings.join()).toMatch(why));
      expect([...report.problems, ...report.warnings].join()).toMatch(why);
    }
    await host.cached(...all.flatMap(({ why, key }) => (why ? [] : key)));
    await host.stale(changed);
    await stores.run(unfit.flatMap(({ later }) => later ?? []));
    expect(await host.stale(changed)).toEqual([]);

    await stores.install();
    await host.cached(...all.flatMap(({ isBeyondTriggers, key }) => (isBeyondTriggers ? [] : key)));
    expect(await host.stale(changed)).toEqual([]);
    for (const { key } of all.filter(({ isBeyondTriggers }) => isBeyondTriggers)) {
      expect((await host.read(key)).source).toBe('origin');
    }
  });

  it('notices at boot what changed while no instance ran, and keeps the other entries', async () => {
    const { stores, changeAll, changed } = await withCases();
    const first = await start(stores);
    await first.cached(...changed, 'untouched');
    await first.stop();

    await changeAll();
    const second = await start(stores);

    expect(await second.stale(changed)).toEqual([]);
    expect((await second.read('untouched')).source).toBe('redis');
  });

  it('boots before its migrations, and caches once they have run', async () => {
    const stores = await setUp(await createDatabase(), {});
    stores.tables.set('late', watch('late', { by: ['code'] }));
    const host = await start(stores);
    expect(host.warnings).toEqual([expect.stringMatching(/late is not cached.*no table late/)]);

    await stores.run([plain('late')]);
    expect(await host.stale(['late'])).toEqual([]);
    await stores.run(["INSERT INTO late VALUES (1, '1')"]);
    expect(await host.stale(['late'])).toEqual([]);
    await stores.install();

    await host.cached('late');
  });

  it("takes a value that is no label of the column's enum for the whole table", async () => {
    const create = [...enumType.create, `CREATE TABLE tickets (id int, code ${enumType.name})`];
    const stores = await setUp(await createDatabase(), { tickets: { create } });
    const host = await start(stores);
    await host.cached('tickets=IN_REVIEW', 'tickets=1');

    await stores.run(["INSERT INTO tickets VALUES (3, 'in review')"]);

    expect((await host.read('tickets=IN_REVIEW')).value).toEqual([3]);
    expect((await host.read('tickets=1')).source).toBe('local');
  });

  it('outdates what depends on views when one is redefined', async () => {
    const create = [plain('notes'), 'CREATE VIEW recent AS SELECT id FROM notes'];
    const stores = await setUp(await createDatabase(), { notes: { create } });
    const freshness = (await start(stores)).app.get(Freshness);
    const copy = freshness.beforeQuery([VIEWS_TAG]);
    expect(freshness.check(copy, freshness.reader())).toBe('current');

    await stores.run(['CREATE OR REPLACE VIEW recent AS SELECT id FROM notes WHERE id > 1']);

    await waitFor(() => freshness.check(copy, freshness.reader()) === 'changed');
  });
}

function onMysql(startServer) {
  let server;
  // A server of its own, since other tests' statements would change the server's counts.
  beforeAll(async () => (server = await startServer()));
  const createDatabase = () => freshDatabase(server);
  onEveryServer(createDatabase, MYSQL_CASES, { create: [], name: "enum('1', 'in review')" });

  it('sees a TRUNCATE with the least permissions, also one from before the boot', async () => {
    const stores = await setUp(await createDatabase(), { first: {}, second: {} });
    const username = `app_${randomBytes(4).toString('hex')}`;
    await stores.run([
      `CREATE USER ${username}@'127.0.0.1'`,
      `GRANT SELECT, INSERT, UPDATE, DELETE, TRIGGER ON ${stores.database.name}.* TO ${username}@'127.0.0.1'`,
    ]);
    const url = Object.assign(new URL(stores.database.url), { username }).href;
    const host = await start(stores, url);
    await host.cached('first');

    await stores.run(['TRUNCATE first']);
    await sleep(BOUND_MS);

    expect(await host.stale(['first'])).toEqual([]);
    await host.cached('first', 'second');
    await host.stop();
    await stores.run(['TRUNCATE second']);
    expect(await (await start(stores, url)).stale(['second'])).toEqual([]);
  });

  it('does not cache a table without transactions, even if the app records its writes', async () => {
    const stores = await setUp(await createDatabase(), {});
    await stores.run([`${plain('notes')} ENGINE=MyISAM`]);
    stores.tables.set('notes', watch('notes', { by: ['code'], recordedBy: 'app' }));
    const host = await start(stores);
    await host.read('notes');

    const failing = host.app.get(Transactions).run(async (tx) => {
      await tx.execute("INSERT INTO notes VALUES (1, '1')");
      tx.changedAll(stores.tables.get('notes'));
      throw new Error('Undo');
    });

    await expect(failing).rejects.toThrow('Undo');
    expect(await host.stale(['notes'])).toEqual([]);
    await stores.run(['ALTER TABLE notes ENGINE=InnoDB']);
    await host.cached('notes');
  });

  it('sees a TRUNCATE that had to wait for a lock', async () => {
    const stores = await setUp(await createDatabase(), { notes: {} });
    const facts = new MysqlFacts(queryableOf(stores.admin));
    const look = async () => (await facts.read([{ name: 'notes' }])).tables.get('notes');
    const reader = await stores.admin.getConnection();
    for (const sql of ['BEGIN', 'SELECT * FROM notes']) await reader.query(sql);
    const truncating = stores.admin.query('TRUNCATE notes');
    await waitFor(async () =>
      (await stores.database.query('SHOW PROCESSLIST')).some(({ State }) =>
        /metadata lock/.test(State),
      ),
    );
    const whileWaiting = await look();

    await reader.query('COMMIT');
    reader.release();
    await truncating;

    expect(await look()).not.toEqual(whileWaiting);
  });
}

describe('on MySQL', () => onMysql(privateMysql));
describeOnMariadb('on MariaDB', () => onMysql(privateMariadb));

describe('on PostgreSQL', () => {
  let server;
  beforeAll(async () => (server = await startPostgres()));
  const createDatabase = () => server.createDatabase();
  onEveryServer(createDatabase, POSTGRES_CASES, {
    create: ["CREATE TYPE stage AS ENUM ('1', 'in review')"],
    name: 'stage',
  });

  it('serves no old copy while the check keeps failing', async () => {
    const stores = await setUp(await createDatabase(), { notes: {} });
    const host = await start(stores);
    await host.cached('notes');
    // Only this query fails, and the heartbeat goes on.
    await stores.run(
      ['ALTER TABLE pg_subscription_rel RENAME TO elsewhere'].map(
        (sql) => `SET allow_system_table_mods = on; ${sql}`,
      ),
    );

    await stores.run(['ALTER TABLE notes DISABLE TRIGGER USER', 'DELETE FROM notes']);
    await sleep(BOUND_MS);

    expect(await host.stale(['notes'])).toEqual([]);
    expect(host.warnings).toContainEqual(expect.stringMatching(/Could not check the schema/));
  });

  it('writes nothing while the schema stays as it is', async () => {
    const stores = await setUp(await createDatabase(), { notes: {} });
    const host = await start(stores);
    await host.cached('notes');
    const state = () =>
      stores.database.query(`SELECT xmin::text FROM breakwater_instances WHERE id LIKE '@%'
        UNION ALL SELECT token FROM breakwater_epoch UNION ALL SELECT token FROM breakwater_log
        UNION ALL SELECT tags FROM breakwater_outbox`);
    const before = await state();

    await stores.run(['VACUUM ANALYZE', plain('unrelated')]);
    const reads = jest.spyOn(PostgresFacts.prototype, 'read');
    await waitFor(() => reads.mock.calls.length > 1);

    expect(await state()).toEqual(before);
    expect((await host.read('notes')).source).toBe('local');
  });

  it('writes a missing fingerprint again, under a new epoch', async () => {
    const stores = await setUp(await createDatabase(), { notes: {} });
    const first = await start(stores);
    await first.cached('notes');
    await first.stop();

    await stores.run(['TRUNCATE notes', 'TRUNCATE breakwater_outbox, breakwater_instances']);
    const second = await start(stores);

    expect(await second.stale(['notes'])).toEqual([]);
    await second.cached('notes');
    await second.stop();
    expect((await (await start(stores)).read('notes')).source).toBe('redis');
  });

  it("takes the schema's default grants off its tables, but not those that an app needs", async () => {
    const database = await createDatabase();
    await database.query(`CREATE ROLE anon; CREATE ROLE gateway LOGIN NOINHERIT IN ROLE anon;
      CREATE ROLE analyst LOGIN; CREATE ROLE writers; CREATE ROLE app LOGIN IN ROLE writers;
      ALTER DEFAULT PRIVILEGES GRANT ALL ON TABLES TO anon, writers;
      ALTER DEFAULT PRIVILEGES GRANT ALL ON SEQUENCES TO anon;
      ALTER DEFAULT PRIVILEGES IN SCHEMA public GRANT SELECT ON TABLES TO analyst`);
    const holders = async () => {
      const rows =
        await database.query(`SELECT DISTINCT (aclexplode(relacl)).grantee::regrole::text AS role
        FROM pg_class WHERE relname LIKE 'breakwater%' ORDER BY 1`);
      return rows.map(({ role }) => role);
    };

    const stores = await setUp(database, { notes: {} });
    expect(await holders()).toEqual(['postgres', 'writers']);
    const asApp = await start(
      stores,
      Object.assign(new URL(database.url), { username: 'app' }).href,
    );
    await asApp.cached('notes');

    // As a migration leaves them.
    await database.query('GRANT ALL ON breakwater_outbox TO anon');
    expect((await checkSchema(stores.admin)).problems).toEqual([
      expect.stringMatching(/REVOKE ALL ON breakwater_outbox FROM anon/),
    ]);
    await start(stores);
    expect(await holders()).toEqual(['postgres', 'writers']);
  });
});
