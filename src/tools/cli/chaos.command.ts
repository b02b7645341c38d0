import { Command, InvalidArgumentError } from 'commander';
import { findName } from '../../service/config/variables.js';
import type { ChaosOptions } from '../chaos/chaos.js';
// Not from the library's index, which would load Nest for every command.
import { DEFENCES } from '../../lib/support/defences.js';
import { parseCount } from './parse-count.js';

/** The history is kept in memory. For more, run several seeds. */
const MOST_MINUTES = 60;
const TOPOLOGIES = ['single', 'sentinel'] as const;

export const chaosCommand = new Command('chaos')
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
