import { TypeOrmModule } from '@nestjs/typeorm';
import { DataSource } from 'typeorm';
import { waitFor } from '../../src/tools/rig/wait.js';
import {
  AddChangeLog1798300000000,
  CreateBreakwaterTables1766620800000,
  Heartbeat,
  installTriggers,
} from '../../src/lib/index.js';
import { atEndOfFile } from './cleanup.js';
import { breakwaterOn } from './host-app.js';
import { freshDatabase, freshRedis } from './servers.js';

/**
 * A new database with the entities' tables and the watched tables' triggers, and a new Redis.
 * `imports` connects an app to both, and `selects` counts the DataSource's reads of a table.
 */
export async function entityServers(entities, watched) {
  const [database, redis] = await Promise.all([freshDatabase(), freshRedis()]);
  const statements = [];
  const dataSource = await new DataSource({
    type: 'mysql',
    url: database.url,
    entities,
    synchronize: true,
    migrations: [CreateBreakwaterTables1766620800000, AddChangeLog1798300000000],
    migrationsRun: true,
  }).initialize();
  atEndOfFile(() => dataSource.isInitialized && dataSource.destroy());
  await installTriggers(dataSource, watched);
  dataSource.subscribers.push({ beforeQuery: ({ query }) => void statements.push(query) });

  const imports = [
    TypeOrmModule.forRootAsync({
      useFactory: () => ({ type: 'mysql' }),
      dataSourceFactory: async () => dataSource,
    }),
    // The auditor and hot keys read rows in the background, and the tests count reads and warnings.
    breakwaterOn(redis, { dataSource, auditPerSecond: 0, slowReadMs: 0, disable: ['hotKeys'] }),
  ];
  const selects = (table) =>
    statements.filter((sql) => sql.startsWith('SELECT') && sql.includes(`FROM \`${table}\``))
      .length;

  /** Repeats `read` until it runs no query on the table, and gives its result. */
  async function hit(table, read) {
    const { value } = await waitFor(async () => {
      const before = selects(table);
      const result = await read();
      return selects(table) === before && { value: result };
    });
    return value;
  }
  return { database, dataSource, imports, selects, hit };
}

export const untilTrusted = (app) => waitFor(() => app.get(Heartbeat).state.trusted);
