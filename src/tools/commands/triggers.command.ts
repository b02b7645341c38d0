import { Command, Option } from 'commander';
import { dataSourceOption, urlOption } from './database-options.js';
import type { TriggersOptions } from './generate-triggers.js';
import { printAndExit } from './run-program.js';

export const triggersCommand = new Command('triggers')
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
  .option('--delimiter', 'add the DELIMITER lines that the mysql client needs in SQL')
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
