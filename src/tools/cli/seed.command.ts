import { Command } from 'commander';
import { parseCount } from './parse-count.js';
import { progress } from '../../service/logging/progress.js';

export const seedCommand = new Command('seed')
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
