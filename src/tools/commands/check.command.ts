import { Command } from 'commander';
import { type DatabaseOptions, dataSourceOption, urlOption } from './database-options.js';
import { printAndExit } from './run-program.js';

export const checkCommand = new Command('check')
  .description("exit with 1, and name the fix, if Breakwater's tables or triggers do not fit")
  .argument(
    '[file...]',
    'built JavaScript files that export every watch() declaration (default: check the tables that have triggers)',
  )
  .addOption(dataSourceOption)
  .addOption(urlOption)
  .action(async (files: string[], options: DatabaseOptions) => {
    const { checkSchema } = await import('../../lib/index.js');
    const { declarationsIn } = await import('./generate-triggers.js');
    const { withDatabase } = await import('./with-database.js');
    const declared = files.length > 0 ? await declarationsIn(files) : undefined;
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
