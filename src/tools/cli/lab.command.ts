import { Command, InvalidArgumentError } from 'commander';
import type { LabOptions } from '../lab/lab.options.js';

export const labCommand = new Command('lab')
  .description('run failure drills on private servers, with each defence off and then on')
  .argument('[drill...]', 'which to run (default: all); an unknown name lists them')
  .option('--quick', 'smaller and shorter drills', false)
  .option('--trace <file>', 'replay these product ids, one per line, instead of a Zipf workload')
  .option('--seed <n>', 'for the workload', parseSeed, 1)
  .option('--out <dir>', 'where report.html and report.json go', 'lab-report')
  .option('--charts <dir>', 'also write each chart there, as an SVG file')
  .action(async (drills: string[], options: LabOptions, { parent }: Command) => {
    const { runLab } = await import('../lab/run-lab.js');
    const command = ['breakwater', ...process.argv.slice(2)].join(' ');
    const version = parent!.version()!;
    if (!(await runLab(drills, options, { command, version }))) process.exitCode = 1;
  });

function parseSeed(text: string): number {
  if (/^\d{1,15}$/.test(text.trim())) return Number(text);
  throw new InvalidArgumentError('It must be a whole number of up to 15 digits.');
}
