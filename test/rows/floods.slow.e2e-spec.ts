import pg from 'pg';
import { ChangeTables } from '../../src/lib/stores/database/change-tables.js';
import { unheard } from '../../src/lib/stores/database/unheard.js';
import { SchemaGuard } from '../../src/lib/rows/schema-guard.js';
import {
  BreakwaterModule,
  CacheService,
  createBreakwaterTables,
  defineCache,
  Gate,
  Heartbeat,
  installTriggers,
  keys,
  watch,
} from '../../src/lib/index.js';
import { describeOnBothServers } from '../support/books-app.js';
import { outboxDrained } from '../support/freshness.js';
import { breakwaterOn, startHostApp } from '../support/host-app.js';
import { connectElsewhere } from '../support/host-database.js';
import { eventually, freshRedis, waitFor } from '../support/index.js';
import { poolOn } from '../support/pool-app.js';
import { startPostgres } from '../support/postgres.js';

const SCHEMA = [
  'CREATE TABLE items (id INT PRIMARY KEY, n INT NOT NULL)',
  'CREATE TABLE events (id INT PRIMARY KEY, n INT NOT NULL)',
  'CREATE TABLE parts (id INT PRIMARY KEY, n INT NOT NULL, FOREIGN KEY (id) REFERENCES events (id) ON DELETE CASCADE)',
  'CREATE VIEW item_view AS SELECT * FROM items',
  'INSERT INTO items VALUES (1, 0), (2, 0)',
  'INSERT INTO events VALUES (1, 0), (2, 0)',
  'INSERT INTO parts VALUES (2, 0)',
];
const TABLES = ['items', 'events', 'parts'].map((name) => watch(name, { by: ['id'] }));
const ofTrigger = (table, values = ['39']) => [
  '[]',
  `{"table": "${table}", "values": {"id": ${JSON.stringify(values)}}}`,
];
const ofKeys = (...caches) => JSON.stringify(caches.map((cache) => ({ cache, keys: ['9'] })));

function floodTests(createDatabase) {
  let database, pool, host, other, heartbeat;

  const cacheOf = (name, table = name, rows) =>
    defineCache({
      name,
      key: keys.integer,
      consistency: 'bounded',
      async loadOne(id) {
        const result = await pool.query(`SELECT n FROM ${table} WHERE id = ${id}`);
        return (result.rows ?? result[0])[0]?.n ?? 'none';
      },
      dependsOn: (id) => (rows ? [rows.where({ id })] : []),
    });
  const [items, events, parts] = TABLES.map((rows) => cacheOf(rows.target, rows.target, rows));
  const notes = cacheOf('notes', 'events');

  const read = async (cache, id, options) => {
    const { value, source } = await host.app.get(CacheService).read(cache, id, options);
    return [value, source];
  };
  const strongly = (cache, id) => read(cache, id, { consistency: 'strong' });
  const addRows = (rows) => {
    const values = rows.map(
      ([changes, tags]) => `('2020-01-01', '${changes}', ${tags ? `'${tags}'` : 'NULL'})`,
    );
    return other.query(
      `INSERT INTO breakwater_outbox (created_at, changes, tags) VALUES ${values.join()}`,
    );
  };

  beforeAll(async () => {
    database = await createDatabase();
    pool = poolOn(database.url);
    for (const statement of SCHEMA) await pool.query(statement);
    await createBreakwaterTables(pool);
    await installTriggers(pool, TABLES);
    if (database.url.startsWith('mysql')) {
      other = await connectElsewhere(database.url);
    } else {
      unheard.add((other = new pg.Client(database.url)));
      await other.connect();
    }
    const imports = [
      breakwaterOn(await freshRedis(), { pool, disable: ['hotKeys'], slowReadMs: 0 }),
      BreakwaterModule.forFeature([...TABLES, items, events, parts, notes]),
    ];
    host = await startHostApp({ imports });
    heartbeat = host.app.get(Heartbeat);
  });

  beforeEach(async () => {
    await other.query('UPDATE items SET n = 0');
    await other.query('UPDATE events SET n = 0');
    await other.query(`INSERT INTO breakwater_outbox (created_at, changes, tags)
      VALUES ('2020-01-01', '[]', '["notes"]')`);
    await eventually(() => host.app.get(SchemaGuard).check());
    await outboxDrained(database);
    for (const cache of [items, events, parts, notes]) {
      for (const id of [1, 2])
        await waitFor(async () => (await strongly(cache, id))[1] === 'local');
    }
  });

  afterEach(() => jest.restoreAllMocks());

  afterAll(async () => {
    await host.close();
    await Promise.all([pool.end(), other.end()]);
  });

  it.each([
    ['rows of a trigger', events, 6000, ofTrigger('Events')],
    ['a few large rows', events, 120, ofTrigger('events', Array(500).fill('39'))],
    ['keys of a cache', notes, 6000, [ofKeys('notes')]],
    [
      'keys and rows together',
      notes,
      6000,
      [ofKeys('notes'), '["@events:#id=x","@events:covers #id"]'],
    ],
  ])('a flood of %s costs only what it is about', async (_, flooded, count, row) => {
    // The flood lasts for as long as its rows cannot be deleted.
    const remove = jest.spyOn(host.app.get(ChangeTables), 'removeFromOutbox');
    remove.mockRejectedValue(new Error('The test keeps the rows'));
    await addRows(Array(count).fill(row));
    await other.query('UPDATE events SET n = 1 WHERE id = 1');
    await other.query('UPDATE items SET n = 1 WHERE id = 1');

    expect(await strongly(flooded, 1)).toEqual([1, 'origin']);
    expect(await strongly(items, 1)).toEqual([1, 'origin']);
    expect(await strongly(items, 2)).toEqual([0, 'local']);
    expect(heartbeat.state.pendingWrites).toBeLessThan(3);

    remove.mockRestore();
    await outboxDrained(database);
    await waitFor(async () => (await strongly(flooded, 2))[1] === 'local');
    expect(await strongly(items, 2)).toEqual([0, 'local']);
    expect(heartbeat.state.epochsMinted).toBe(0);
  });

  it('leaves out no row that is also about something else', async () => {
    const skipped = [
      ofTrigger('Events'),
      ['[]', '["@events"]'],
      ['[]'],
      [ofKeys('a.b', 'notes'), '["a.b","@events:#id=x"]'],
    ];
    const kept = [
      ofTrigger('events2'),
      ofTrigger('aXb'),
      ofTrigger('notes'),
      ['[]', '{"values": {}, "table": "items"}'],
      ['[]', '["@events:#id=x", "@events2:#id=x"]'],
      ['[]', '["aXb"]'],
      ['[]', '["Notes"]'],
      [ofKeys('notes', 'Notes')],
      [ofKeys('notes2'), '["@events"]'],
      ['[{"keys": ["9"], "cache": "events"}]'],
    ];
    const tables = host.app.get(ChangeTables);
    jest.spyOn(tables, 'removeFromOutbox').mockResolvedValue(undefined);
    await addRows([...skipped, ...kept]);

    const { outbox } = await tables.snapshot(
      0,
      0,
      100,
      new Set(['@events', '@a_b', 'notes', 'a.b']),
    );

    const rows = outbox.map(({ changes, tags }) => (tags ? [changes, tags] : [changes]));
    expect(new Set(rows)).toEqual(new Set(kept));
  });

  it('makes only the reads of the tables that an own write touched wait', async () => {
    // A heartbeat that a read waits for is a query at the gate.
    const queries = () => host.app.get(Gate).stats().queries;
    let unseen = 3;
    // The first write of a table makes the instance look up what else that can write.
    await eventually(async () => {
      const before = queries();
      for (let n = 0; n < 20; n++) await pool.query('UPDATE events SET n = 1 WHERE id = 1');
      expect(await read(items, 1)).toEqual([0, 'local']);
      await read(items, unseen++);
      expect(queries()).toBe(before + 1);
    });

    expect(await read(events, 1)).toEqual([1, 'origin']);
    await pool.query('DELETE FROM events WHERE id = 2');
    expect(await read(parts, 2)).toEqual(['none', 'origin']);
    await pool.query('UPDATE item_view SET n = 1 WHERE id = 1');
    expect(await read(items, 1)).toEqual([1, 'origin']);
  });
}

describeOnBothServers('a busy table', floodTests);

describe('a busy table, on PostgreSQL', () => {
  floodTests(async () => (await startPostgres()).createDatabase());
});
