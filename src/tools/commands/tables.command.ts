import { Command, Option } from 'commander';
import { type DatabaseOptions, dataSourceOption, urlOption } from './database-options.js';
import { printAndExit } from './run-program.js';

export const tablesCommand = new Command('tables')
  .description("create Breakwater's tables in your app's database, or bring them up to date")
  .addOption(dataSourceOption)
  .addOption(urlOption)
  .addOption(
    new Option('--print', 'print their SQL for PostgreSQL, and connect to nothing').conflicts([
      'dataSource',
      'url',
    ]),
  )
  .action(async (options: DatabaseOptions & { print?: boolean }) => {
    const { createBreakwaterTables, POSTGRES_TABLES } = await import('../../lib/index.js');
    if (options.print) {
      if (/^\s*(mysql|mariadb):/i.test(process.env.DATABASE_URL ?? '')) {
        console.warn('This SQL is for PostgreSQL. On MySQL, run the command without --print.');
      }
      return printAndExit(POSTGRES_TABLES);
    }
    const { withDatabase } = await import('./with-database.js');
    await withDatabase(options, createBreakwaterTables);
    printAndExit("Breakwater's tables are up to date.");
  });
