import { Command, Option } from 'commander';
import type { GenerateOptions } from './generate-triggers.js';

export const triggersCommand = new Command('triggers')
  .description("write a migration with the triggers that your app's watch() declarations need")
  .argument('<file...>', 'built JavaScript files that export every watch() declaration')
  .requiredOption(
    '-d, --data-source <file>',
    'a built JavaScript file that exports your DataSource',
  )
  .option('-o, --out <folder>', 'where to write the migration', 'src/migrations')
  .addOption(
    new Option('--language <language>', 'of the migration')
      .choices(['typescript', 'commonjs', 'module'])
      .default('typescript'),
  )
  .action(async (files: string[], options: GenerateOptions) => {
    const { generateTriggers } = await import('./generate-triggers.js');
    const written = await generateTriggers(files, options);
    const outcome = written
      ? `Wrote ${written}. Add it to your DataSource's migrations, and run them.`
      : 'The triggers match the declarations already.';
    // The app's files may have opened a connection or started a timer when they were imported.
    process.stdout.write(`${outcome}\n`, () => process.exit());
  });
