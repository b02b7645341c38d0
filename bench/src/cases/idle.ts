import { setTimeout as sleep } from 'node:timers/promises';
import type { Stack } from '../breakwater.js';
import { BREAKWATER, start } from '../contenders.js';
import { binlogBytes, describeDurability, serverCounter, withDurableStack } from '../mysql.js';
import { print, spread } from '../race.js';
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
  title: 'What ten idle instances make MySQL write',
  run: ({ rounds, seconds }) =>
    withDurableStack(100, async (stack) => {
      print('MySQL', await describeDurability(stack));
      while (stack.instances.length < INSTANCES) await start(stack, BREAKWATER);
      await sleep(SETTLE_MS);
      const watching = Object.entries(COUNTERS).map(async ([name, read]) => ({
        name,
        rates: await growthPerSecond(() => read(stack), rounds, ROUND_LENGTH * seconds),
      }));
      for (const { name, rates } of await Promise.all(watching)) report(name, rates);
      // A fleet that has stopped working would write little too.
      await stack.trusted();
    }),
};

async function growthPerSecond(
  read: () => Promise<number>,
  rounds: number,
  seconds: number,
): Promise<number[]> {
  const counts = [await read()];
  while (counts.length <= rounds) counts.push(await sleep(seconds * 1000).then(read));
  return counts.slice(1).map((count, round) => (count - counts[round]!) / seconds);
}

/** Gives the mean too, because the median round leaves out a write that comes once a minute. */
function report(name: string, rates: number[]): void {
  const mean = rates.reduce((sum, rate) => sum + rate, 0) / rates.length;
  if (Number.isNaN(mean)) return print(name, 'not counted by this server');
  print(`${name} a second`, `${mean.toFixed(1)} in all, and by round ${spread(rates, 1)}`);
}
