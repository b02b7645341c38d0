import { isDeepStrictEqual } from 'node:util';
import {
  createBreakwaterTables,
  installTriggers,
  type Reading,
  RedisConnection,
} from '../../src/lib/index.js';
import { outboxDrained } from '../support/freshness.js';
import { freshProxy, waitFor } from '../support/index.js';
import { books, BOUND_MS, SCHEMA, startApp } from './app.js';
import type { ContractDatabase } from './databases.js';
import type { Setup } from './setups.js';

export const STRONG = { consistency: 'strong' };
export const UNAVAILABLE = { status: 503, code: 'database-unavailable' };

export type Instance = Awaited<ReturnType<Fleet['start']>>;

type Read = (instance: Instance) => Promise<Reading<unknown>>;

/** Instances of the app, on one fresh database. Each has its own pool, and its own network. */
export class Fleet {
  a!: Instance;
  b!: Instance;
  /** It cannot reach Redis, so the others hear of its writes only from the database. */
  withoutRedis!: Instance;
  private readonly running = new Set<Instance>();
  private lastId = 0;

  private constructor(
    private readonly setup: Setup,
    private readonly redisUrl: string,
    readonly database: ContractDatabase,
  ) {}

  /** `prepare` runs before any connection of the app is opened. */
  static async start(setup: Setup, redisUrl: string, prepare?): Promise<Fleet> {
    const database = await setup.createDatabase();
    await prepare?.(database);
    for (const sql of SCHEMA) await database.query(sql);
    const host = await setup.connect(database.url);
    const [connection] = Object.values(host.options);
    await createBreakwaterTables(connection);
    await installTriggers(connection, [books]);
    await host.close();

    const fleet = new Fleet(setup, redisUrl, database);
    fleet.a = await fleet.start();
    fleet.b = await fleet.start();
    fleet.withoutRedis = await fleet.start({ hasRedis: false });
    return fleet;
  }

  async start({ hasRedis = true, timeoutMs = undefined as number | undefined } = {}) {
    const { database } = this;
    const [toDatabase, toRedis] = await Promise.all([database.url, this.redisUrl].map(freshProxy));
    if (!hasRedis) toRedis.cut();
    const host = await this.setup.connect(toDatabase.url);
    const app = await startApp({ database, host, redisUrl: toRedis.url, timeoutMs });
    const instance = {
      ...app,
      toDatabase,
      /** To everyone else this is a SIGKILL: its connections end, and nothing more is sent. */
      cutOff: () => [toDatabase, toRedis].forEach((proxy) => proxy.cut()),
      stop: async () => {
        this.running.delete(instance);
        await app.app.close();
        await host.close();
      },
    };
    this.running.add(instance);
    if (hasRedis) await waitFor(() => app.app.get(RedisConnection).run((redis) => redis.ping()));
    return instance;
  }

  async stop(): Promise<void> {
    await Promise.all([...this.running].map((instance) => instance.stop()));
  }

  /** For an item, a shelf or a book. Tests share the fleet, and no row. */
  newId(): number {
    return ++this.lastId;
  }

  /** Items named `old` that nobody has read. */
  async newItems(count: number): Promise<number[]> {
    const ids = Array.from({ length: count }, () => this.newId());
    await this.a.transact(async (sql, tx) => {
      await sql(`INSERT INTO items (id, name) VALUES ${ids.map((id) => `(${id}, 'old')`).join()}`);
      tx.invalidate('item', ...ids);
    });
    await this.settled();
    return ids;
  }

  /** An item named `old`, of which Redis and `a` and `b` have copies. */
  async cachedItem(): Promise<number> {
    const [id] = await this.newItems(1);
    await this.cacheEverywhere((instance) => instance.item(id));
    return id;
  }

  /** Empty shelves, of which Redis and `a` and `b` have copies. */
  async cachedShelves(count: number): Promise<number[]> {
    const ids = Array.from({ length: count }, () => this.newId());
    for (const id of ids) {
      await this.database.query('INSERT INTO shelves VALUES (?)', [id]);
      await this.cacheEverywhere((instance) => instance.shelf(id));
    }
    return ids;
  }

  async cacheEverywhere(read: Read): Promise<void> {
    for (const instance of [this.a, this.b]) {
      await waitFor(async () => (await read(instance)).source === 'local');
    }
  }

  /** Until every write is in the log, and every instance has read it there. */
  async settled(): Promise<void> {
    await outboxDrained(this.database);
    // A strong read waits for a heartbeat, which saves waiting for the next regular one.
    await Promise.all([...this.running].map((instance) => instance.shelf(0, STRONG)));
  }

  async nameOf(id: number): Promise<unknown> {
    return (await this.database.query('SELECT name FROM items WHERE id = ?', [id]))[0]?.name;
  }

  /**
   * Promise 4, for a write that has just committed. Reads on each instance until it shows `value`.
   * Once the bound has passed, an unmarked answer with any other value fails the test.
   */
  async expectShown(read: Read, value: unknown): Promise<void> {
    const boundPassesAt = performance.now() + BOUND_MS;
    for (const instance of this.running) await expectBy(boundPassesAt, () => read(instance), value);
  }

  /** The heartbeats use connections too, but never all the time. */
  async connectionsGivenBack(): Promise<void> {
    for (const { host } of this.running) await waitFor(() => host.connectionsInUse() === 0);
  }
}

async function expectBy(dueAt: number, read: () => Promise<Reading<unknown>>, value: unknown) {
  const answer = await waitFor(async () => {
    const isDue = performance.now() > dueAt;
    const candidate = await read();
    const isFinal = isDue || isDeepStrictEqual(candidate.value, value);
    return isFinal && !candidate.isStale && candidate;
  });
  expect(answer.value).toEqual(value);
}
