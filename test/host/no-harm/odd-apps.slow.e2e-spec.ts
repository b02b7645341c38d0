// Apps that work without Breakwater, in unusual ways.
import { AsyncLocalStorage } from 'node:async_hooks';
import { Injectable } from '@nestjs/common';
import { DataSource } from 'typeorm';
import {
  BreakwaterModule,
  Cacheable,
  CacheService,
  createBreakwaterTables,
  defineCache,
  installTriggers,
  keys,
  watch,
} from '../../../src/lib/index.js';
import { startHostApp } from '../../support/host-app.js';
import { freshDatabase, freshRedis, waitFor } from '../../support/index.js';
import { startPostgres } from '../../support/postgres.js';

const items = watch('item', { by: ['id'] });
const dependsOn = ([id]) => [items.where({ id })];
const WAITING = {
  mysql: `SELECT 1 FROM information_schema.processlist WHERE db = DATABASE() AND info LIKE 'ALTER%'`,
  postgres: 'SELECT 1 FROM pg_locks WHERE NOT granted',
};
const times = (count) => Array.from({ length: count }, (_, index) => index);

describe.each(['mysql', 'postgres'])('on %s', (type) => {
  let postgres;
  let redis;
  const running = [];
  beforeAll(async () => {
    redis = await freshRedis();
    if (type === 'postgres') postgres = await startPostgres();
  }, 120_000);
  afterEach(async () => {
    for (const stop of running.splice(0)) await stop();
  });

  /** `hooks.before` runs at the start of `Stock.of`, and `hooks.around` is the body of `Stock.around`. */
  async function start({ poolSize, lifecycle = {} } = {}) {
    const database = await (postgres?.createDatabase() ?? freshDatabase());
    await database.query('CREATE TABLE item (id INT PRIMARY KEY, stock INT NOT NULL)');
    await database.query(
      `INSERT INTO item VALUES ${times(100)
        .map((id) => `(${id}, 1)`)
        .join()}`,
    );
    const dataSource = await new DataSource({ type, url: database.url, poolSize }).initialize();
    running.unshift(() => dataSource.destroy());
    await createBreakwaterTables(dataSource);
    await installTriggers(dataSource, [items]);
    const transaction = new AsyncLocalStorage();
    const hooks = { runs: 0, before: undefined, around: undefined };

    @Injectable()
    class Stock {
      @Cacheable({ dependsOn })
      async of(id) {
        hooks.runs++;
        await hooks.before?.(id);
        const manager = transaction.getStore() ?? dataSource;
        return (await manager.query(`SELECT stock FROM item WHERE id = ${id}`))[0]?.stock ?? 0;
      }

      @Cacheable({ dependsOn })
      async upTo(id) {
        return (await this.of(id)) + (id > 0 ? await this.upTo(id - 1) : 0);
      }

      @Cacheable({ dependsOn })
      async total(count) {
        const each = await Promise.all(times(count).map((id) => this.of(id)));
        return each.reduce((sum, stock) => sum + stock);
      }

      @Cacheable({ dependsOn })
      async around(_id) {
        return hooks.around();
      }

      @Cacheable({ dependsOn })
      async report(id, length) {
        return `${await this.of(id)}`.repeat(length);
      }
    }
    Object.assign(Stock.prototype, lifecycle);
    const defined = defineCache({
      name: 'stock',
      key: keys.integer,
      inject: [Stock],
      loadOne: (id, stock) => stock.of(id),
      dependsOn: (id) => dependsOn([id]),
    });

    const options = { dataSource, redis: { url: redis.url }, keyPrefix: database.name };
    const { app, close } = await startHostApp({
      imports: [
        BreakwaterModule.forRoot({ ...options, harmlessContexts: [transaction] }),
        BreakwaterModule.forFeature([items, defined]),
      ],
      providers: [Stock],
    });
    running.unshift(close);
    const stock = app.get(Stock);
    return {
      stock,
      hooks,
      close,
      database,
      dataSource,
      get: (id) => app.get(CacheService).get(defined, id),
      inTransaction: (work) =>
        dataSource.transaction((manager) => transaction.run(manager, work, manager)),
      warm: (id) => waitFor(async () => hooks.runs === (await stock.of(id), hooks.runs)),
    };
  }

  it.each([1, 2])('works, and caches, on a pool of %i', async (poolSize) => {
    const { stock, get, inTransaction, warm } = await start({ poolSize });
    await warm(1);

    const answers = await Promise.all([
      stock.total(50),
      stock.upTo(9),
      get(60),
      ...[1, 70, 71].map((id) => inTransaction(() => stock.of(id))),
    ]);

    expect(answers).toEqual([50, 10, 1, 1, 1, 1]);
  });

  it('lets a method call itself deeply, or again with the same arguments', async () => {
    const { stock, hooks } = await start();
    expect(await stock.upTo(99)).toBe(100);

    let retries = 0;
    hooks.before = (id) => ++retries < 40 && stock.of(id);
    expect(await stock.of(500)).toBe(0);
  });

  it('lets many methods call many cached methods at once', async () => {
    const { stock, get } = await start();
    const totals = times(10).map((index) => stock.total(91 + index));
    const answers = await Promise.all([...totals, ...times(100).map(get)]);
    expect(answers).toEqual([...times(10).map((index) => 91 + index), ...times(100).map(() => 1)]);
  });

  it('shows a method its own write, through the cached methods that it calls', async () => {
    const { stock, get, hooks, dataSource, inTransaction, warm } = await start();
    const both = async (id) => [await stock.of(id), await get(id)];
    await warm(200);
    await warm(1);

    hooks.around = async () => {
      const before = await both(200);
      await dataSource.query('INSERT INTO item VALUES (200, 7)');
      return [before, await both(200)];
    };
    expect(await stock.around(200)).toEqual([
      [0, 0],
      [7, 7],
    ]);

    hooks.around = () =>
      inTransaction(async (manager) => {
        await manager.query('UPDATE item SET stock = 8 WHERE id = 1');
        return stock.of(1);
      });
    expect(await stock.around(1)).toBe(8);
  });

  it('gives current answers to a job that a cached method started', async () => {
    const { stock, hooks, database, warm } = await start();
    let resume;
    const jobs = [];
    hooks.around = () => {
      jobs.push(new Promise((resolve) => (resume = resolve)).then(() => stock.of(1)));
      return 'started';
    };
    await stock.around(2);
    await warm(1);

    await database.query('UPDATE item SET stock = 9 WHERE id = 1');
    resume();

    expect(await Promise.all(jobs)).toEqual([9]);
  });

  it('shows a polling method the write that it waits for', async () => {
    const { stock, hooks, database, warm } = await start();
    await warm(1);
    hooks.around = async () => {
      await stock.of(1);
      await database.query('UPDATE item SET stock = 3 WHERE id = 1');
      return waitFor(async () => (await stock.of(1)) === 3);
    };
    expect(await stock.around(1)).toBe(true);
  });

  it('does not hold a transaction up, call after call, while a migration waits for it', async () => {
    const { stock, database, inTransaction, warm } = await start();
    await warm(1);
    const migrations = [];

    await inTransaction(async (manager) => {
      await manager.query('UPDATE item SET stock = 4 WHERE id = 1');
      // The trigger has locked the outbox. The migration waits for it, and the heartbeat behind that.
      migrations.push(database.query('ALTER TABLE breakwater_outbox ADD note INT'));
      await waitFor(async () => (await database.query(WAITING[type])).length > 0);
      const began = performance.now();
      for (const id of times(8)) await stock.of(id);
      // Only the first call may wait for heartbeats, which take a second each to fail.
      expect(performance.now() - began).toBeLessThan(7000);
    });

    await Promise.all(migrations);
  });

  it('returns a very large value', async () => {
    const { stock } = await start();
    for (const length of [5e6, 5e6, 5e7])
      expect((await stock.report(1, length)).length).toBe(length);
  });

  it('lets calls end that are running when the app closes', async () => {
    const { stock, get, hooks, close } = await start();
    let closed;
    hooks.before = () => closed;
    let release;
    closed = new Promise((resolve) => (release = resolve));
    const calls = [stock.of(1), stock.upTo(3), ...times(8).map((id) => get(10 + id))];
    await waitFor(() => hooks.runs > 2);

    await close();
    release();

    expect(await Promise.all(calls)).toEqual([1, 4, ...times(8).map(() => 1)]);
  });

  it('answers in each hook of the boot and the shutdown, and afterwards', async () => {
    const answers = [];
    async function read() {
      answers.push(await this.of(1).catch(String));
    }
    const lifecycle = {
      onModuleInit: read,
      onApplicationBootstrap: read,
      onModuleDestroy: read,
      beforeApplicationShutdown: read,
      onApplicationShutdown: read,
    };
    const { stock, close, database, warm } = await start({ lifecycle });
    await warm(1);
    await close();
    await database.query('UPDATE item SET stock = 2');

    expect([...answers, await stock.of(1)]).toEqual([1, 1, 1, 1, 1, 2]);
  });
});
