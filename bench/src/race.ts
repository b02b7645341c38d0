import { type Instance, quantile, run } from './breakwater.js';
import { measureRate, type Reads } from './load.js';
import type { Settings } from './settings.js';

export interface Runner {
  name: string;
  instance: Instance;
}

/** Each runner's rate in each round, by name. */
export type Rates = Map<string, number[]>;

/** Untimed, for the compiler. */
export const WARM_UP_SECONDS = 5;

/**
 * Runners take turns within each round, starting one later each time, so that a drift of the
 * machine falls on all alike. Many short rounds follow that drift better than a few long ones.
 */
export async function takeTurns<Each extends Pick<Runner, 'name'>>(
  runners: Each[],
  { rounds, seconds, warmUpSeconds = WARM_UP_SECONDS }: Settings,
  measure: (runner: Each, seconds: number) => Promise<number>,
): Promise<Rates> {
  const rates: Rates = new Map(runners.map(({ name }) => [name, []]));
  for (const runner of runners) await measure(runner, warmUpSeconds);
  for (let round = 0; round < rounds; round++) {
    for (const turn of runners.keys()) {
      const runner = runners[(round + turn) % runners.length]!;
      rates.get(runner.name)!.push(await measure(runner, seconds));
    }
  }
  return printed(rates);
}

export function race(runners: Runner[], reads: Reads, settings: Settings): Promise<Rates> {
  return takeTurns(runners, settings, ({ instance }, seconds) =>
    warmRate(instance, reads, seconds),
  );
}

export async function warmRate(instance: Instance, reads: Reads, seconds: number): Promise<number> {
  // An untimed lap over the same ids: local copies expire while a runner waits for its turn.
  if (reads.paths.length > 1) await measureRate(instance, reads, 2 * seconds);
  return measureRate(instance, reads, seconds);
}

/** Two processes of one program can differ by a few percent, so none is timed for more rounds. */
const ROUNDS_PER_PROCESS = 3;

/**
 * For a difference of a few percent, which taking turns cannot tell from the machine's drift. The
 * runners are loaded at the same time and share one core, so every drift falls on all of them.
 */
export async function raceOnOneCore(
  startRunners: () => Promise<Runner[]>,
  reads: Reads,
  { rounds, seconds }: Settings,
): Promise<Rates> {
  const rates: Rates = new Map();
  for (let done = 0; done < rounds; done += ROUNDS_PER_PROCESS) {
    const runners = await startRunners();
    const measureAll = (duration: number): Promise<number[]> =>
      Promise.all(runners.map(({ instance }) => measureRate(instance, reads, duration)));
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
  for (const [name, each] of rates) print(name, `${spread(each, 0)} a second`);
  return rates;
}

/** Ratios are taken within a round, and only then is their median. */
export function compare(rates: Rates, ours: string, theirs: string, target?: number): void {
  const ratios = rates.get(ours)!.map((rate, round) => rate / rates.get(theirs)![round]!);
  if (target === undefined) print(`${ours} / ${theirs}`, spread(ratios, 2));
  else atLeast(`${ours} / ${theirs}`, ratios, target);
}

/** Judges the median of the rounds. */
export function atLeast(label: string, rounds: number[], target: number): void {
  verdict(label, spread(rounds, 2), `at least ${target}`, quantile(rounds, 0.5) >= target);
}

export function print(label: string, measured: string): void {
  console.log(`  ${label.padEnd(60)}${measured}`);
}

export function verdict(label: string, measured: string, target: string, met: boolean): void {
  print(label, `${measured.padEnd(23)} ${target}: ${met ? 'met' : 'MISSED'}`);
  if (!met) process.exitCode = 1;
}

export function spread(values: number[], digits: number): string {
  const [least, median, most] = [0, 0.5, 1].map((share) => quantile(values, share).toFixed(digits));
  return `${median} (${least} to ${most})`;
}
