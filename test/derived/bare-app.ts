// An app with one module line and one bare decorator, the same on each server.
import { setImmediate } from 'node:timers/promises';
import { Injectable } from '@nestjs/common';
import { CatchUp } from '../../src/lib/core/log/catch-up.js';
import { Deriver } from '../../src/lib/derived/deriver.js';
import {
  BreakwaterModule,
  Cacheable,
  CacheService,
  createBreakwaterTables,
  Heartbeat,
  installTriggers,
} from '../../src/lib/index.js';
import { SchemaGuard } from '../../src/lib/rows/schema-guard.js';
import { describeOnBothServers } from '../support/books-app.js';
import { outboxDrained } from '../support/freshness.js';
import { startHostApp, stopWithApps, untilTrusted, warnings } from '../support/host-app.js';
import { eventually } from '../support/index.js';
import { keptLog } from '../support/kept-log.js';
import { poolOn } from '../support/pool-app.js';
import { numberPlaceholders, startPostgres } from '../support/postgres.js';

/** The tests get a way to a fresh database, and the server's name. */
export function describeOnEachServer(name, tests) {
  describeOnBothServers(name, tests);
  describe(`${name}, on PostgreSQL`, () => {
    let postgres;
    beforeAll(async () => (postgres = await startPostgres()));
    tests(() => postgres.createDatabase(), 'postgres');
  });
}

/** What `breakwater setup` does. */
export async function setUp({ url }, tables, options) {
  const pool = poolOn(url);
  await createBreakwaterTables(pool);
  await installTriggers(pool, tables, options).finally(() => pool.end());
}

/** Statements take `?` on each server. Reads are strong, since they serve no GET. */
export async function startBareApp(database, { caches = [], ...options } = {}) {
  const { url } = database;
  const pool = poolOn(url);
  stopWithApps(() => pool.end());
  const isPostgres = url.startsWith('postgres');
  async function query(sql, parameters = []) {
    const result = await pool.query(isPostgres ? numberPlaceholders(sql) : sql, parameters);
    return isPostgres ? result.rows : result[0];
  }
  const hooks = { ran: [], afterQuery: undefined };

  @Injectable()
  class Reads {
    @Cacheable()
    async rows(sql, parameters) {
      hooks.ran.push(sql);
      const rows = await query(sql, parameters);
      await hooks.afterQuery?.();
      return rows;
    }
  }

  // With no second delay, a write reaches the log sooner, and `settle` is quicker.
  const root = { pool, appName: 'bare', slowReadMs: 0, secondDeleteDelayMs: 0, ...options };
  const { app, close } = await startHostApp(
    {
      imports: [
        BreakwaterModule.forRoot(root),
        ...(caches.length > 0 ? [BreakwaterModule.forFeature(caches)] : []),
      ],
      providers: [Reads],
    },
    { logger: keptLog(warnings) },
  );
  stopWithApps(close);
  const derive = jest.spyOn(app.get(Deriver), 'derive');
  const confirm = jest.spyOn(app.get(CatchUp), 'confirm');
  /** Until each value so far has its final tags. */
  async function probesEnded() {
    await Promise.all(confirm.mock.results.map(({ value }) => value));
    for (const spy of [derive, confirm]) spy.mockClear();
    await setImmediate();
    await setImmediate();
  }
  return {
    app,
    pool,
    query,
    hooks,
    derive,
    probesEnded,
    rows: (sql, parameters) => app.get(Reads).rows(sql, parameters),
    explain: () => app.get(CacheService).explain()[0],
    /** Until it knows the schema, and every write so far is in the log that it has read. */
    async settle() {
      await untilTrusted(app);
      await eventually(() => app.get(SchemaGuard).check());
      await outboxDrained(database);
      await eventually(() => app.get(Heartbeat).beat());
    },
    async ask(sql, parameters) {
      const before = hooks.ran.length;
      const rows = await app.get(Reads).rows(sql, parameters);
      await probesEnded();
      return { rows, isHit: hooks.ran.length === before };
    },
  };
}
