import { Argument, Command } from 'commander';
import { describeMachine, parseCount, readTrace, zipf } from './breakwater.js';
import { batch } from './cases/batch.js';
import { calls } from './cases/calls.js';
import { drills } from './cases/drills.js';
import { forum } from './cases/forum.js';
import { idle } from './cases/idle.js';
import { overload } from './cases/overload.js';
import { page } from './cases/page.js';
import { pages } from './cases/pages.js';
import { hot, redisHits, trace } from './cases/reads.js';
import { scale } from './cases/scale.js';
import { statements } from './cases/statements.js';
import { strong } from './cases/strong.js';
import { triggers } from './cases/triggers.js';
import { patch, put, sale } from './cases/writes.js';
import { CONNECTIONS, HAS_WRK } from './load.js';
import { withStack } from './with-stack.js';

const CASES = [
  calls,
  forum,
  hot,
  trace,
  strong,
  page,
  sale,
  patch,
  put,
  overload,
  idle,
  scale,
  redisHits,
  batch,
  triggers,
  statements,
  pages,
  drills,
];

interface Options {
  trace?: string;
  rounds: number;
  seconds: number;
}

async function readIds(file?: string): Promise<string[]> {
  const workload = file ? await readTrace(file) : { ...zipf({ products: 20_000 }), length: 75_000 };
  return Array.from({ length: workload.length }, () => workload.next());
}

async function bench(names: string[], { trace: file, rounds, seconds }: Options): Promise<void> {
  const ids = await readIds(file);
  await withStack({ products: 0 }, async (stack) => {
    console.log(describeMachine(stack));
    console.log(`The trace: ${ids.length} requests from ${file ?? 'a seeded Zipf'}`);
    console.log(
      `${CONNECTIONS} connections; median (least to most) of ${rounds} rounds of ${seconds} s`,
    );
    if (!HAS_WRK) console.log('Install wrk: a load from Node is slower than what it measures.');
    for (const each of CASES.filter(({ name }) => names.length === 0 || names.includes(name))) {
      console.log(`\n${each.name}: ${each.title}`);
      await each.run({ ids, rounds, seconds, mysqlUrl: stack.mysql.url });
    }
  });
}

await new Command('npm run bench --')
  .addArgument(new Argument('[case...]', 'all by default').choices(CASES.map(({ name }) => name)))
  .option('--trace <file>', 'one product id on each line')
  .option('--rounds <count>', 'how often each contender is timed', parseCount, 15)
  .option('--seconds <count>', 'how long each time', parseCount, 1)
  .action(bench)
  .parseAsync();
