import { MigrationExecutor, type DataSource } from 'typeorm';
import type { DatabaseConfig } from '../config/index.js';
import { connect, DatabaseError } from './data-source.js';
import { exclusively } from './exclusively.js';

/** Brings the schema up to date. Returns the names of the migrations that it ran. */
export async function migrate(config: DatabaseConfig): Promise<string[]> {
  const dataSource = await connect(config);
  try {
    return await exclusively(dataSource, 'migration', async (runner) => {
      const executor = new MigrationExecutor(dataSource, runner);
      // MySQL commits at every CREATE TABLE, so a transaction would promise what it cannot keep.
      executor.transaction = 'none';
      return (await executor.executePendingMigrations()).map(({ name }) => name);
    });
  } finally {
    await dataSource.destroy();
  }
}

/** Connects to a database whose schema is up to date, or says how to get one. */
export async function connectMigrated(config: DatabaseConfig): Promise<DataSource> {
  const dataSource = await connect(config);
  try {
    if ((await new MigrationExecutor(dataSource).getPendingMigrations()).length > 0) {
      throw new DatabaseError(
        `The schema of ${config.database} is not up to date. Run "breakwater migrate" first.`,
      );
    }
    return dataSource;
  } catch (error) {
    await dataSource.destroy();
    throw error;
  }
}
