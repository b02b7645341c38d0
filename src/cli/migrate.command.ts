import { Command } from 'commander';

export const migrateCommand = new Command('migrate')
  .description('bring the schema of DATABASE_URL up to date')
  .action(async () => {
    const { readDatabaseConfig } = await import('../config/index.js');
    const database = readDatabaseConfig(process.env);
    const { migrate } = await import('../database/migrate.js');
    for (const name of await migrate(database)) console.log(`Ran ${name}`);
    console.log('The schema is up to date.');
  });
