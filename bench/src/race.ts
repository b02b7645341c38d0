import { type Instance, quantile } from './breakwater.js';
import { measureRate, type Work } from './load.js';
import type { Settings } from './settings.js';

export interface Runner {
  name: string;
  instance: Instance;
}

/** Each runner's rate in each round, by name. */
export type Rates = Map<string, number[]>;

/** Untimed, for the compiler. */
const WARM_UP_SECONDS = 5;

/**
 * Runners take turns within each round, starting one later each time, so that a drift of the
 * machine falls on all alike. Many short rounds follow that drift better than a few long ones.
 */
export async function race(runners: Runner[], work: Work, settings: Settings): Promise<Rates> {
  const rates: Rates = new Map(runners.map(({ name }) => [name, []]));
  const { rounds, seconds } = settings;
  for (const { instance } of runners) await measureRate(instance, work, WARM_UP_SECONDS);
  for (let round = 0; round < rounds; round++) {
    for (const turn of runners.keys()) {
      const { name, instance } = runners[(round + turn) % runners.length]!;
      // An untimed lap over the same ids: local copies expire while a runner waits for its turn.
      if (work.method === 'GET' && work.ids.length > 1)
        await measureRate(instance, work, 2 * seconds);
      rates.get(name)!.push(await measureRate(instance, work, seconds));
    }
  }
  for (const [name, each] of rates) console.log(`  ${name.padEnd(60)}${spread(each, 0)} a second`);
  return rates;
}

/** Ratios are taken within a round, and only then is their median. */
export function compare(rates: Rates, ours: string, theirs: string, atLeast: number): void {
  const ratios = rates.get(ours)!.map((rate, round) => rate / rates.get(theirs)![round]!);
  const met = quantile(ratios, 0.5) >= atLeast;
  verdict(`${ours} / ${theirs}`, spread(ratios, 2), `at least ${atLeast}`, met);
}

export function verdict(label: string, measured: string, target: string, met: boolean): void {
  console.log(`  ${label.padEnd(60)}${measured.padEnd(24)}${target}: ${met ? 'met' : 'MISSED'}`);
  if (!met) process.exitCode = 1;
}

function spread(values: number[], digits: number): string {
  const [least, median, most] = [0, 0.5, 1].map((share) => quantile(values, share).toFixed(digits));
  return `${median} (${least} to ${most})`;
}
