// The commands that run the product service, and prepare its database.
import { Command } from 'commander';
import { progress } from '../../service/logging/progress.js';
import { parseCount } from './parse-count.js';

const serveCommand = new Command('serve')
  .description('run one instance against DATABASE_URL and REDIS_URL')
  .action(async () => {
    const { readConfig } = await import('../../service/config/index.js');
    const config = readConfig(process.env);
    const { serve } = await import('../../service/serve.js');
    await serve(config);
  });

const migrateCommand = new Command('migrate')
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

const seedCommand = new Command('seed')
  .description('fill an empty table with generated products')
  .requiredOption('--count <n>', 'how many: their ids are 1 to n', parseCount)
  .action(async ({ count }: { count: number }) => {
    const { readDatabaseConfig } = await import('../../service/config/index.js');
    const database = readDatabaseConfig(process.env);
    const { seed } = await import('../../service/database/seed.js');
    const { kind } = await seed(database, count, progress('Seeding', count));
    console.log(
      kind === 'seeded'
        ? `Seeded ${count.toLocaleString('en')} products.`
        : 'The table already has products, so nothing was changed.',
    );
  });

export const SERVICE_COMMANDS = [serveCommand, migrateCommand, seedCommand];
