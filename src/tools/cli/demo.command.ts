import { Command } from 'commander';
import type { DemoOptions } from '../demo/demo.js';
import { parseCount } from './parse-count.js';

export const demoCommand = new Command('demo')
  .description('start a private MySQL and Redis, fill them, and serve')
  .option('--count <n>', 'products to seed, the first time', parseCount, 25_000)
  .option('--data <folder>', 'where the database is kept', '.breakwater/demo')
  .action(async (options: DemoOptions) => {
    const { runDemo } = await import('../demo/demo.js');
    await runDemo(options, process.env);
  });
