// The commands that prepare the database of a user's own app. Both packages have them.
import { Command, Option } from 'commander';
import type { TriggersOptions } from './generate-triggers.js';
import { printAndExit } from './run-program.js';
import type { SetupOptions } from './setup.js';
import type { DatabaseOptions } from './users-app.js';

const dataSourceOption = new Option(
  '-d, --data-source <file>',
  'a built JavaScript file that exports your TypeORM DataSource',
);

const urlOption = new Option(
  '--url <url>',
  'or the postgres:// or mysql:// URL of your database (default: DATABASE_URL)',
).conflicts('dataSource');

const delimiterOption = new Option(
  '--delimiter',
  'add the DELIMITER lines that the mysql client needs in SQL',
);

const setupCommand = new Command('setup')
  .description(
    "create or update Breakwater's tables, and the triggers that record the writes to yours",
  )
  .argument(
    '[table...]',
    'the tables that your cached methods read. Others keep the triggers that they have',
  )
  .option('--all', "all your app's tables")
  .option('--only', 'remove the triggers of all other tables')
  .option(
    '--hot <table.column>',
    'a counter, whose updates should not outdate the queries that leave it out. Give it each time that you name its table',
    (column: string, before: string[]) => [...before, column],
    [],
  )
  .option(
    '-o, --out <path>',
    'change nothing, and write a migration: a .sql file, a TypeORM .ts or .js file, or a folder',
  )
  .addOption(delimiterOption)
  .addOption(dataSourceOption)
  .addOption(urlOption)
  .action(async (tables: string[], options: SetupOptions) => {
    const { setUp } = await import('./setup.js');
    printAndExit(await setUp(tables, options));
  });

const tablesCommand = new Command('tables')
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
    const { withDatabase } = await import('./users-app.js');
    await withDatabase(options, createBreakwaterTables);
    printAndExit("Breakwater's tables are up to date.");
  });

const triggersCommand = new Command('triggers')
  .description("write a migration with the triggers that your app's watch() declarations need")
  .argument('<file...>', 'built JavaScript files that export every watch() declaration')
  .addOption(dataSourceOption)
  .addOption(urlOption)
  .addOption(
    new Option(
      '--language <language>',
      'of the migration (default: typescript with --data-source, else sql)',
    ).choices(['typescript', 'commonjs', 'module', 'sql']),
  )
  .option(
    '-o, --out <path>',
    'the folder for the migration, or a .sql file (default: src/migrations, but SQL is printed)',
  )
  .addOption(delimiterOption)
  .addOption(
    new Option('--install', 'install the triggers now, and write no migration').conflicts([
      'language',
      'out',
      'delimiter',
    ]),
  )
  .action(async (files: string[], options: TriggersOptions) => {
    const { generateTriggers } = await import('./generate-triggers.js');
    printAndExit(await generateTriggers(files, options));
  });

const checkCommand = new Command('check')
  .description("exit with 1, and name the fix, if Breakwater's tables or triggers do not fit")
  .argument(
    '[file...]',
    'built JavaScript files that export every watch() declaration (it always checks the tables that have triggers)',
  )
  .addOption(dataSourceOption)
  .addOption(urlOption)
  .action(async (files: string[], options: DatabaseOptions) => {
    const { checkSchema } = await import('../../lib/index.js');
    const { declarationsIn, withDatabase } = await import('./users-app.js');
    const declared = files.length > 0 ? await declarationsIn(files) : [];
    const { tables, problems, warnings } = await withDatabase(options, (source) =>
      checkSchema(source, declared),
    );
    for (const warning of warnings) console.warn(warning);
    if (problems.length > 0) throw new Error(problems.join('\n\n'));
    printAndExit(
      tables.length > 0
        ? `Breakwater's tables and triggers fit the schema. Checked: ${tables.join(', ')}.`
        : "Breakwater's tables are up to date. This account sees no table with triggers.",
    );
  });

export const DATABASE_COMMANDS = [setupCommand, checkCommand, tablesCommand, triggersCommand];
