// What the database commands take from a user's app: its connection and its declarations.
import { existsSync } from 'node:fs';
import { pathToFileURL } from 'node:url';
import type { DataSource } from 'typeorm';
import { WatchedTable } from '../../lib/index.js';
import type { DatabaseSource } from '../../lib/stores/database/queryable.js';
import { openPool } from '../../lib/stores/database/open-pool.js';

export interface DatabaseOptions {
  dataSource?: string;
  url?: string;
}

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

/** The `watch()` declarations that the files export. */
export async function declarationsIn(files: string[]): Promise<Set<WatchedTable>> {
  const exported = (await Promise.all(files.map(exportsOf))).flat();
  // Leaving such a declaration out would drop its table's triggers.
  const isOfAnotherCopy = (one: unknown): boolean =>
    !(one instanceof WatchedTable) && Object(one).constructor?.name === WatchedTable.name;
  if (exported.some(isOfAnotherCopy)) {
    throw new Error(
      'Your files import another copy of Breakwater than this command belongs to. Install only one ' +
        "of nestjs-breakwater and nestjs-breakwater-core, and run `npx breakwater` in your app's folder.",
    );
  }
  const tables = new Set(exported.filter((one) => one instanceof WatchedTable));
  if (tables.size > 0) return tables;
  throw new Error(`No watch() declaration is exported by ${files.join(', ')}.`);
}

/** CommonJS has its exports under `default`. A list counts as its items. */
async function exportsOf(file: string): Promise<unknown[]> {
  if (/\.[cm]?ts$/.test(file))
    throw new Error(`Build ${file} first, and name the JavaScript file.`);
  if (!existsSync(file))
    throw new Error(`There is no file ${file}. Build your app first, or correct the path.`);
  const module: { default?: object } = await import(pathToFileURL(file).href);
  return [...Object.values(module), ...Object.values(module.default ?? {})].flat();
}
