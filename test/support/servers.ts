import { Redis } from 'ioredis';
import {
  type MysqlOptions,
  type MysqlServer,
  startMysql,
} from '../../src/tools/launcher/mysql-server.js';
import { findPrograms, searchFolders } from '../../src/tools/launcher/programs.js';
import {
  type RedisServer,
  type RedisServerOptions,
  startRedis,
} from '../../src/tools/launcher/redis-server.js';
import { Database } from '../../src/tools/rig/database.js';
import { TcpProxy } from '../../src/tools/rig/tcp-proxy.js';
import { atEndOfFile } from './cleanup.js';

/** The run's one MySQL. Other files use it too: to freeze or reconfigure one, take `privateMysql`. */
export async function sharedMysqlUrl(): Promise<string> {
  const response = await fetch(process.env.TEST_MYSQL_DESK!);
  if (!response.ok) throw new Error(await response.text());
  return response.text();
}

/** An empty database, on the shared MySQL unless another server is given. */
export async function freshDatabase(server?: MysqlServer): Promise<Database> {
  const database = await Database.create(server?.url ?? (await sharedMysqlUrl()));
  atEndOfFile(() => database.close());
  return database;
}

/** Takes some seconds to start, so share it within a file. */
export async function privateMysql(options?: MysqlOptions): Promise<MysqlServer> {
  const server = await startMysql(options);
  atEndOfFile(() => server.stop());
  return server;
}

const MARIADB = process.env.TEST_MARIADB || findPrograms(['mariadbd'], searchFolders())[0];

/** For tests of what only MariaDB does. They are reported as skipped where it is missing. */
export const describeOnMariadb = MARIADB ? describe : describe.skip;

/** A MariaDB, whichever server the other tests run on. Call it inside `describeOnMariadb`. */
export function privateMariadb(options?: MysqlOptions): Promise<MysqlServer> {
  return privateMysql({ ...options, programFile: MARIADB });
}

export type TestRedis = RedisServer & { client: Redis };

/** A Redis process of the caller's own. Its `client` connects on first use, and after a restart. */
export async function freshRedis(options?: RedisServerOptions): Promise<TestRedis> {
  const server = await startRedis(options);
  const client = new Redis(server.url, {
    lazyConnect: true,
    retryStrategy: () => 20,
    maxRetriesPerRequest: null,
    disconnectTimeout: 0,
  });
  client.on('error', () => undefined);
  atEndOfFile(() => {
    client.disconnect();
    return server.stop();
  });
  return Object.assign(server, { client });
}

/** A proxy in front of the server at `url`. Connect to its own `url`. */
export async function freshProxy(url: string): Promise<TcpProxy> {
  const proxy = await TcpProxy.start(url);
  atEndOfFile(() => proxy.stop());
  return proxy;
}
