import type { DataSource } from 'typeorm';
import { openPool } from '../../lib/stores/database/open-pool.js';
import type { DatabaseSource } from '../../lib/index.js';
import { exportsOf } from './app-files.js';
import type { DatabaseOptions } from './database-options.js';

/** Connects through the app's DataSource if the options name one, and else by the URL. */
export async function withDatabase<T>(
  { dataSource, url = process.env.DATABASE_URL }: DatabaseOptions,
  work: (source: DatabaseSource) => Promise<T>,
): Promise<T> {
  if (dataSource) return withDataSource(dataSource, work);
  if (!url?.trim())
    throw new Error('Name your database with --data-source, --url or DATABASE_URL.');
  const pool = await openPool(url);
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
