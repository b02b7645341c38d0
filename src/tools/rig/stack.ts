import { type MysqlServer, startMysql } from '../launcher/mysql-server.js';
import type { RedisAccess } from '../launcher/redis-access.js';
import { type RedisServer, startRedis } from '../launcher/redis-server.js';
import { type Env, runBreakwater } from './breakwater-command.js';
import { ClusterGroup } from './cluster-group.js';
import { Database } from './database.js';
import { Instance, type Proxies } from './instance.js';
import { QueryLog } from './query-log.js';
import { SentinelGroup } from './sentinel-group.js';
import { TcpProxy } from './tcp-proxy.js';
import { waitFor } from './wait.js';

export interface StackOptions {
  /** Default 1. */
  instances?: number;
  /** Seeds ids 1 to this. Default 100. */
  products?: number;
  /** For every instance. It wins over the stack's own. */
  env?: Env;
  /** Puts each instance behind proxies of its own: `instance.proxies.mysql`, and `.redis` if single. */
  proxied?: boolean;
  /** A server to make the database on. Without it the stack starts its own, as `stack.mysql`. */
  mysqlUrl?: string;
  /** A seeded database to use, which stays its owner's to close. */
  database?: Database;
  mysqlArgs?: string[];
  /** Default `single`. The others are `stack.sentinel` and `stack.cluster`. */
  topology?: 'single' | 'sentinel' | 'cluster';
  /** Gives each shard of a Cluster a replica. */
  replicas?: boolean;
  redisArgs?: string[];
  /** Locks the servers. The instances' credentials go in `env`. */
  redisAccess?: RedisAccess;
}

/** A seeded database, a Redis and some instances: all that an experiment needs. */
export class Stack {
  readonly instances: Instance[] = [];
  database!: Database;
  /** The one Redis, or the first primary of several. */
  redis!: RedisServer;
  private group?: SentinelGroup | ClusterGroup;
  private ownMysql?: MysqlServer;
  private readonly cleanups: (() => Promise<unknown>)[] = [];

  private constructor(private readonly options: StackOptions) {}

  static async start(options: StackOptions = {}): Promise<Stack> {
    const stack = new Stack(options);
    try {
      await stack.startStores();
      await stack.addInstances(options.instances ?? 1);
      await stack.trusted();
      return stack;
    } catch (error) {
      await stack.stop();
      throw error;
    }
  }

  get mysql(): MysqlServer {
    if (!this.ownMysql) throw new Error('This stack shares its MySQL, and may not disturb it');
    return this.ownMysql;
  }

  get sentinel(): SentinelGroup {
    if (this.group instanceof SentinelGroup) return this.group;
    throw new Error("Start the stack with `topology: 'sentinel'`");
  }

  get cluster(): ClusterGroup {
    if (this.group instanceof ClusterGroup) return this.group;
    throw new Error("Start the stack with `topology: 'cluster'`");
  }

  /** Every Redis that holds data. */
  get redisServers(): RedisServer[] {
    return this.group?.servers ?? [this.redis];
  }

  /** Wraps around, so that `instance(n)` spreads request n over the fleet. */
  instance(index = 0): Instance {
    return this.instances[index % this.instances.length]!;
  }

  async addInstance(env: Env = {}, script?: string): Promise<Instance> {
    const proxies = this.options.proxied ? await this.startProxies() : undefined;
    const stores = {
      DATABASE_URL: (proxies?.mysql ?? this.database).url,
      ...(this.group?.env ?? { REDIS_URL: (proxies?.redis ?? this.redis).url }),
    };
    const instance = await Instance.start(
      { ...stores, ...this.options.env, ...env },
      proxies,
      script,
    );
    this.instances.push(this.own(instance));
    return instance;
  }

  async addInstances(count: number, env: Env = {}): Promise<Instance[]> {
    const starting = Array.from({ length: count }, () => this.addInstance(env));
    // If one fails, the others must have started before anything is stopped.
    await Promise.allSettled(starting);
    return Promise.all(starting);
  }

  /** Waits until every instance trusts its caches, as `start` does and `addInstance` does not. */
  async trusted(): Promise<void> {
    await Promise.all(this.instances.map((instance) => instance.trusted()));
  }

  /** Waits until every instance's Bloom filter rules ids out. */
  async filterBuilt(): Promise<void> {
    // A new id each time, or its absent marker would answer before the filter is asked.
    let missingId = 10 ** 12;
    for (const instance of this.instances) {
      const isRuledOut = async (): Promise<boolean> =>
        (await instance.read(missingId++)).detail === 'bloom';
      await waitFor(isRuledOut, { timeoutMs: 120_000, intervalMs: 50 });
    }
  }

  /** Waits until every write so far has left the outbox for the log. */
  async outboxDrained(): Promise<void> {
    const sql = 'SELECT 1 FROM breakwater_outbox';
    await waitFor(async () => (await this.database.query(sql)).length === 0);
  }

  /** Stops and forgets every instance, to try other settings on the same stores. */
  async removeInstances(): Promise<void> {
    await Promise.all(this.instances.splice(0).map((instance) => instance.stop()));
  }

  /** Counts product queries at MySQL, from now. */
  countQueries(): Promise<QueryLog> {
    return QueryLog.start(this.database);
  }

  async stop(): Promise<void> {
    // A frozen server would never acknowledge our connections' goodbyes.
    this.ownMysql?.resume();
    for (const cleanup of this.cleanups.splice(0).reverse()) await cleanup();
  }

  private async startStores(): Promise<void> {
    await this.startTopology();
    this.database = this.options.database ?? (await this.createDatabase());
  }

  private async createDatabase(): Promise<Database> {
    const { mysqlUrl, mysqlArgs, products = 100 } = this.options;
    if (!mysqlUrl) this.ownMysql = this.own(await startMysql({ args: mysqlArgs }));
    const database = await Database.create(mysqlUrl ?? this.mysql.url);
    this.cleanups.push(() => database.close());
    const env = { DATABASE_URL: database.url };
    await runBreakwater(['migrate'], env);
    if (products > 0) await runBreakwater(['seed', '--count', String(products)], env);
    return database;
  }

  private async startTopology(): Promise<void> {
    const { topology, replicas, redisArgs: args, redisAccess: access } = this.options;
    if (topology === 'sentinel') this.group = await SentinelGroup.start({ args, access });
    if (topology === 'cluster') this.group = await ClusterGroup.start({ args, access, replicas });
    this.redis = this.group
      ? this.own(this.group).servers[0]!
      : this.own(await startRedis({ args, access }));
  }

  private async startProxies(): Promise<Proxies> {
    const mysql = this.own(await TcpProxy.start(this.database.url));
    if (!this.group) return { mysql, redis: this.own(await TcpProxy.start(this.redis.url)) };
    return {
      mysql,
      get redis(): never {
        throw new Error('Sentinels and Clusters tell clients where to connect, past any proxy');
      },
    };
  }

  private own<Part extends { stop(): Promise<void> }>(part: Part): Part {
    this.cleanups.push(() => part.stop());
    return part;
  }
}
