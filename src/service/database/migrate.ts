import { MigrationExecutor, type DataSource } from 'typeorm';
import type { DatabaseConfig } from '../config/index.js';
import { connect, DatabaseError } from './data-source.js';
import { exclusively } from './exclusively.js';

/** Brings the schema up to date. Returns the names of the migrations that it ran. */
export function migrate(config: DatabaseConfig): Promise<string[]> {
  return withExecutor(config, async (executor) =>
    (await executor.executePendingMigrations()).map(({ name }) => name),
  );
}

/** Undoes the newest migration. It must be named, so that a repeat cannot undo an older one. */
export function revert(config: DatabaseConfig, name: string): Promise<void> {
  return withExecutor(config, async (executor) => {
    const [newest] = await executor.getExecutedMigrations();
    if (newest?.name.toLowerCase() === name.trim().toLowerCase())
      return executor.undoLastMigration();
    const state = newest ? `that is ${newest.name}` : 'none has run';
    throw new DatabaseError(`Only the newest migration can be reverted, and ${state}.`);
  });
}

async function withExecutor<T>(
  config: DatabaseConfig,
  work: (executor: MigrationExecutor) => Promise<T>,
): Promise<T> {
  const dataSource = await connect(config);
  try {
    return await exclusively(dataSource, 'migration', (runner) => {
      const executor = new MigrationExecutor(dataSource, runner);
      // MySQL commits at every CREATE TABLE, so a transaction would promise what it cannot keep.
      executor.transaction = 'none';
      return work(executor);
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
