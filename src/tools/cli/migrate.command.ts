import { Command } from 'commander';

export const migrateCommand = new Command('migrate')
  .description('bring the schema of DATABASE_URL up to date')
  .option('--revert <name>', 'undo the newest migration, which must have this name')
  .action(async (options: { revert?: string }) => {
    const { readDatabaseConfig } = await import('../../service/config/index.js');
    const database = readDatabaseConfig(process.env);
    const { migrate, revert } = await import('../../service/database/migrate.js');
    if (options.revert !== undefined) {
      await revert(database, options.revert);
      return console.log(`Reverted ${options.revert}`);
    }
    for (const name of await migrate(database)) console.log(`Ran ${name}`);
    console.log('The schema is up to date.');
  });
