import { setTimeout as sleep } from 'node:timers/promises';
import type { Stack } from '../breakwater.js';
import { BREAKWATER, type Contender, start } from '../contenders.js';
import { binlogBytes, describeDurability, serverCounter, withBothReleases } from '../mysql.js';
import { print, spread, verdict } from '../race.js';
import { buildRelease1 } from '../release-1.js';
import type { Case } from '../settings.js';

const INSTANCES = 10;
/** For the writes of starting up to end, and for InnoDB to flush their pages. */
const SETTLE_MS = 15_000;
/** A round lasts this many times `--seconds`, since an idle fleet writes rarely. */
const ROUND_LENGTH = 4;

const COUNTERS: Record<string, (stack: Stack) => Promise<number>> = {
  'redo log flushes': (stack) => serverCounter(stack, 'Innodb_os_log_fsyncs'),
  'all InnoDB flushes': (stack) => serverCounter(stack, 'Innodb_data_fsyncs'),
  'binlog bytes': binlogBytes,
};

export const idle: Case = {
  name: 'idle',
  title: 'Ten idle instances of each release, watched at the same time on a MySQL each',
  async run({ rounds, seconds }) {
    const script = await buildRelease1();
    await withBothReleases(100, async (today, old) => {
      await startFleet(today, BREAKWATER);
      await startFleet(old, { ...BREAKWATER, name: 'release 1', script });
      await sleep(SETTLE_MS);
      const roundSeconds = ROUND_LENGTH * seconds;
      const watching = Object.entries(COUNTERS).map(async ([name, read]) => {
        const watch = (stack: Stack): Promise<number[]> =>
          growthPerSecond(() => read(stack), rounds, roundSeconds);
        const [ours, theirs] = await Promise.all([watch(today), watch(old)]);
        return { name, ours, theirs };
      });
      for (const { name, ours, theirs } of await Promise.all(watching)) report(name, ours, theirs);
      // A fleet that has stopped working would write little too.
      await Promise.all([today.trusted(), old.trusted()]);
    });
  },
};

async function startFleet(stack: Stack, contender: Contender): Promise<void> {
  print(`${contender.name}, its MySQL`, await describeDurability(stack));
  while (stack.instances.length < INSTANCES) await start(stack, contender);
  await stack.trusted();
}

async function growthPerSecond(
  read: () => Promise<number>,
  rounds: number,
  seconds: number,
): Promise<number[]> {
  const counts = [await read()];
  while (counts.length <= rounds) counts.push(await sleep(seconds * 1000).then(read));
  return counts.slice(1).map((count, round) => (count - counts[round]!) / seconds);
}

/** Judges the whole run. The median round would leave out a write that comes once a minute. */
function report(name: string, ours: number[], theirs: number[]): void {
  const [today, old] = [mean(ours), mean(theirs)];
  if (Number.isNaN(old)) return print(name, 'not counted by this server');
  print(`${name} a second`, `${today.toFixed(1)}, and ${old.toFixed(1)} in release 1`);
  const ratios = ours.map((rate, round) => rate / theirs[round]!);
  print('  Breakwater / release 1, by round', spread(ratios, 2));
  const ratio = today / old;
  verdict('  Breakwater / release 1, in all', ratio.toFixed(2), 'at most 0.2', ratio <= 0.2);
}

function mean(values: number[]): number {
  return values.reduce((sum, value) => sum + value, 0) / values.length;
}
