import pg from 'pg';
import {
  BreakwaterModule,
  CacheService,
  createBreakwaterTables,
  defineCache,
  installTriggers,
  keys,
  watch,
} from '../../src/lib/index.js';
import { breakwaterOn, startHostApp, untilTrusted } from '../support/host-app.js';
import { atEndOfFile, eventually, freshRedis, waitFor } from '../support/index.js';
import { startPostgres } from '../support/postgres.js';

const SCHEMA = `
  CREATE SCHEMA sales;
  CREATE TABLE sales.shops (id int PRIMARY KEY);
  CREATE TABLE sales."Order" (id int, shop int REFERENCES sales.shops ON DELETE CASCADE)
    PARTITION BY RANGE (id);
  CREATE TABLE early PARTITION OF sales."Order" FOR VALUES FROM (0) TO (10);
  INSERT INTO sales.shops VALUES (1), (2);
  INSERT INTO early VALUES (1, 1), (2, 2);`;
const orders = watch('sales.Order', { by: ['shop'] });
let postgres, redis, database, pool, host, warnings;

const ofShop = defineCache({
  consistency: 'bounded',
  name: 'of-shop',
  key: keys.integer,
  async loadOne(shop) {
    const found = await pool.query('SELECT id FROM sales."Order" WHERE shop = $1 ORDER BY 1', [
      shop,
    ]);
    return found.rows.map(({ id }) => id);
  },
  dependsOn: (shop) => [orders.where({ shop })],
  timeoutMs: 20_000,
});

const read = (shop, options) => host.app.get(CacheService).read(ofShop, shop, options);
const strongly = async (shop) => (await read(shop, { consistency: 'strong' })).value;
const cached = (shop) => waitFor(async () => (await read(shop)).source === 'local');

beforeAll(async () => ([postgres, redis] = await Promise.all([startPostgres(), freshRedis()])));

beforeEach(async () => {
  database = await postgres.createDatabase();
  const own = (pool = new pg.Pool({ connectionString: database.url }));
  atEndOfFile(() => own.end());
  await database.query(SCHEMA);
  await createBreakwaterTables(pool);
  await installTriggers(pool, [orders]);
  warnings = [];
  const logger = { log() {}, warn: (text) => warnings.push(text), error() {} };
  const options = { pool, disable: ['hotKeys'] };
  host = await startHostApp(
    {
      imports: [breakwaterOn(redis, options), BreakwaterModule.forFeature([ofShop, orders])],
    },
    { logger },
  );
  await untilTrusted(host.app);
  await cached(1);
});

afterEach(() => host.close());

it.each([
  ['INSERT INTO sales."Order" VALUES (3, 1)', [1, 3]],
  ['INSERT INTO early VALUES (3, 1)', [1, 3]],
  ['DELETE FROM sales.shops WHERE id = 1', []],
])('an instance sees its own %s at once', async (statement, expected) => {
  await pool.query(statement);

  expect((await read(1)).value).toEqual(expected);
});

it.each([
  [
    'a trigger was disabled for a moment',
    `DO $$ DECLARE name text := (SELECT min(tgname) FROM pg_trigger WHERE tgname LIKE 'breakwater%delete');
     BEGIN
       EXECUTE format('ALTER TABLE early DISABLE TRIGGER %I', name);
       DELETE FROM early;
       EXECUTE format('ALTER TABLE early ENABLE ALWAYS TRIGGER %I', name);
     END $$`,
  ],
  ['a partition was dropped', 'DROP TABLE early'],
])('the guard outdates the copies after %s', async (_, change) => {
  await database.query(change);

  await eventually(async () => expect(await strongly(1)).toEqual([]));
  await cached(1);
});

it.each([
  ['ALTER TABLE early DISABLE TRIGGER USER', 'early', /trigger on early is disabled/],
  ['CREATE TABLE late PARTITION OF sales."Order" DEFAULT', 'late', /record the changes to late/],
])('nothing is cached after %s, until the triggers are installed', async (change, table, why) => {
  const id = table === 'late' ? 30 : 3;
  await database.query(change);
  await waitFor(() => warnings.some((text) => why.test(text)));
  await strongly(1);

  await database.query(`INSERT INTO ${table} VALUES (${id}, 1)`);

  expect(await strongly(1)).toEqual([1, id]);
  await installTriggers(pool, [orders]);
  await cached(1);
});
