import type { DataSource } from 'typeorm';
import type { DatabaseSource, HostPool } from '../lib/index.js';
import { importPeer } from '../lib/support/optional-peer.js';
import { exportsOf } from './app-files.js';
import type { DatabaseOptions } from './database-options.js';

const CONNECT_TIMEOUT_MS = 10_000;

/** Connects through the app's DataSource if the options name one, and else by the URL. */
export async function withDatabase<T>(
  { dataSource, url = process.env.DATABASE_URL }: DatabaseOptions,
  work: (source: DatabaseSource) => Promise<T>,
): Promise<T> {
  if (dataSource) return withDataSource(dataSource, work);
  const pool = await openPool(url?.trim());
  try {
    await pool.query('SELECT 1').catch((cause: NodeJS.ErrnoException) => {
      // Node gives no message when each of a host's addresses has refused.
      const why = cause.message || cause.code;
      throw new Error(`Could not connect to the database: ${why}`, { cause });
    });
    return await work(pool);
  } finally {
    await pool.end();
  }
}

export async function withDataSource<T>(
  file: string,
  work: (dataSource: DataSource) => Promise<T>,
): Promise<T> {
  const exported = await Promise.all(await exportsOf(file));
  const dataSource = exported.find((one): one is DataSource => 'createQueryRunner' in Object(one));
  if (!dataSource) throw new Error(`${file} exports no TypeORM DataSource.`);
  if (!dataSource.isInitialized) {
    // Connecting must not change the database.
    const harmless = { synchronize: false, migrationsRun: false, dropSchema: false };
    await dataSource.setOptions(harmless).initialize();
  }
  try {
    return await work(dataSource);
  } finally {
    await dataSource.destroy();
  }
}

type Pool = HostPool & { query(sql: string): Promise<unknown>; end(): Promise<void> };

/** No message repeats the URL, which holds a password. */
async function openPool(url: string | undefined): Promise<Pool> {
  if (!url) throw new Error('Name your database with --data-source, --url or DATABASE_URL.');
  if (/^postgres(ql)?:\/\//i.test(url)) {
    const { default: pg } = await importPeer('pg', () => import('pg'));
    return new pg.Pool({ connectionString: url, connectionTimeoutMillis: CONNECT_TIMEOUT_MS });
  }
  if (/^(mysql|mariadb):\/\/[^/]+\/[^?]/i.test(url) && URL.canParse(url)) {
    const { default: mysql } = await importPeer('mysql2', () => import('mysql2/promise'));
    return mysql.createPool({ uri: url, connectTimeout: CONNECT_TIMEOUT_MS });
  }
  throw new Error(
    "The database's URL must look like postgres://user:password@host:port/database, or the same " +
      'with mysql://, with special characters percent-encoded.',
  );
}
