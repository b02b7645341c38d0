import { randomBytes } from 'node:crypto';
import { DataSource, type DataSourceOptions } from 'typeorm';
import type { Settings } from './settings.js';

export interface Server {
  name: string;
  /** Gives the URL of a new, empty database. */
  createDatabase(): Promise<string>;
}

export function connect(
  url: string,
  options: Pick<DataSourceOptions, 'entities' | 'synchronize'> = {},
): Promise<DataSource> {
  const type = url.startsWith('postgres') ? 'postgres' : 'mysql';
  return new DataSource({ type, url, ...options }).initialize();
}

/** Runs `work` on MySQL, and then on the PostgreSQL at POSTGRES_URL. It drops the databases again. */
export async function onEachServer(
  { mysqlUrl }: Settings,
  work: (server: Server) => Promise<void>,
): Promise<void> {
  const urls = { MySQL: `${mysqlUrl}/mysql`, PostgreSQL: process.env.POSTGRES_URL };
  for (const [name, url] of Object.entries(urls)) {
    if (!url) return console.log('  For PostgreSQL too, set POSTGRES_URL.');
    const admin = await connect(url);
    const created: string[] = [];
    try {
      await work({
        name,
        async createDatabase() {
          const database = `bench_${randomBytes(6).toString('hex')}`;
          await admin.query(`CREATE DATABASE ${database}`);
          created.push(database);
          return new URL(database, url).href;
        },
      });
    } finally {
      for (const database of created) await admin.query(`DROP DATABASE ${database}`);
      await admin.destroy();
    }
  }
}
