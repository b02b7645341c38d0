// The commands that start private servers, to show the service or to test it.
import { Command, InvalidArgumentError } from 'commander';
// Not from the library's index, which would load Nest for every command.
import { DEFENCES } from '../../lib/support/defences.js';
import { findName } from '../../service/config/variables.js';
import type { ChaosOptions } from '../chaos/chaos.js';
import type { DemoOptions } from '../demo/demo.js';
import type { LabOptions } from '../lab/run-lab.js';
import { parseCount } from './parse-count.js';

/** A chaos run keeps its history in memory. For more, run several seeds. */
const MOST_MINUTES = 60;
const TOPOLOGIES = ['single', 'sentinel'] as const;

const demoCommand = new Command('demo')
  .description('start a private MySQL and Redis, fill them, and serve')
  .option('--count <n>', 'products to seed, the first time', parseCount, 25_000)
  .option('--data <folder>', 'where the database is kept', '.breakwater/demo')
  .action(async (options: DemoOptions) => {
    const { runDemo } = await import('../demo/demo.js');
    await runDemo(options, process.env);
  });

const labCommand = new Command('lab')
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

const chaosCommand = new Command('chaos')
  .description('break private servers under load, and check that the promises hold')
  .option('--seed <n>', 'decides the faults and their order', parseCount, 1)
  .option('--minutes <m>', 'how long to go on starting faults', parseMinutes, 2)
  .option('--topology <name>', TOPOLOGIES.join(' or '), oneOf(TOPOLOGIES), 'single')
  .option('--rate <n>', 'reads a second, with writes in proportion', parseCount, 200)
  .option('--disable <defences>', 'switches defences off', listOf(oneOf(DEFENCES)))
  .option('--faults <names>', 'uses only these faults', listOf(lowerCase))
  .action(async (options: ChaosOptions) => {
    const { reportChaos } = await import('../chaos/report.js');
    if (!(await reportChaos(options))) process.exitCode = 1;
  });

const replayCommand = new Command('replay')
  .description('measure the service against its targets, on private servers')
  .argument('[scenarios...]', 'which to run (default: all)')
  .option('--trace <file>', 'product ids, one per line (default: a seeded Zipf)')
  .action(async (names: string[], { trace }: { trace?: string }) => {
    const { replay } = await import('../replay/replay.js');
    if (!(await replay(names, trace))) process.exitCode = 1;
  });

export const TOOL_COMMANDS = [demoCommand, labCommand, chaosCommand, replayCommand];

function parseSeed(text: string): number {
  if (/^\d{1,15}$/.test(text.trim())) return Number(text);
  throw new InvalidArgumentError('It must be a whole number of up to 15 digits.');
}

function parseMinutes(text: string): number {
  const minutes = Number(text);
  if (minutes > 0 && minutes <= MOST_MINUTES) return minutes;
  throw new InvalidArgumentError(`It must be a number above 0, and at most ${MOST_MINUTES}.`);
}

function oneOf(names: readonly string[]): (text: string) => string {
  return (text) => {
    const name = findName(names, text.trim());
    if (name) return name;
    throw new InvalidArgumentError(`"${text}" is not one of ${names.join(', ')}.`);
  };
}

/** Separated by commas or spaces, and the option may be repeated. */
function listOf(parse: (text: string) => string): (text: string, earlier?: string[]) => string[] {
  return (text, earlier = []) => [...earlier, ...(text.match(/[^\s,]+/g) ?? []).map(parse)];
}

function lowerCase(text: string): string {
  return text.toLowerCase();
}
