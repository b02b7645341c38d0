import { type Instance, quantile, run } from './breakwater.js';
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
  return printed(rates);
}

/** Two processes of one program can differ by a few percent, so none is timed for more rounds. */
const ROUNDS_PER_PROCESS = 3;

/**
 * For a difference of a few percent, which taking turns cannot tell from the machine's drift. The
 * runners are loaded at the same time and share one core, so every drift falls on all of them.
 */
export async function raceOnOneCore(
  startRunners: () => Promise<Runner[]>,
  work: Work,
  { rounds, seconds }: Settings,
): Promise<Rates> {
  const rates: Rates = new Map();
  for (let done = 0; done < rounds; done += ROUNDS_PER_PROCESS) {
    const runners = await startRunners();
    const measureAll = (duration: number): Promise<number[]> =>
      Promise.all(runners.map(({ instance }) => measureRate(instance, work, duration)));
    await measureAll(WARM_UP_SECONDS);
    for (const { instance } of runners) await run('taskset', ['-apc', '0', String(instance.pid)]);
    for (let round = done; round < Math.min(rounds, done + ROUNDS_PER_PROCESS); round++) {
      const measured = await measureAll(seconds);
      runners.forEach(({ name }, at) =>
        rates.set(name, [...(rates.get(name) ?? []), measured[at]!]),
      );
    }
    for (const { instance } of runners) await instance.kill();
  }
  return printed(rates);
}

function printed(rates: Rates): Rates {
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

export function spread(values: number[], digits: number): string {
  const [least, median, most] = [0, 0.5, 1].map((share) => quantile(values, share).toFixed(digits));
  return `${median} (${least} to ${most})`;
}
