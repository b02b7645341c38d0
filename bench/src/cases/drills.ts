import { setTimeout as sleep } from 'node:timers/promises';
import {
  crashAfterCommit,
  type Env,
  mostInAnySecond,
  redisOutage,
  type Stack,
  type Staleness,
  staleRefill,
  stampede,
  summarise,
  zipf,
} from '../breakwater.js';
import { BENTOCACHE, CACHE_MANAGER, type Contender, start } from '../contenders.js';
import type { Case } from '../settings.js';
import { withStack } from '../with-stack.js';

const PRODUCTS = 2000;
const SHORT_TTL_MS = 1000;

/** As in the lab, what could repair an entry afterwards is off: hot keys, auditor and binlog. */
const OURS: Contender = {
  name: 'Breakwater',
  env: { DISABLED_DEFENCES: 'hotKeys', CACHE_TTL_JITTER_MS: '0' },
};

const CONTENDERS = [OURS, { ...BENTOCACHE, env: { IN_FLEET: 'yes' } }, CACHE_MANAGER];

interface Drill {
  title: string;
  env?: Env;
  run(stack: Stack): Promise<string>;
}

const oldAnswers = ({ oldPastBound, readsPastBound }: Staleness): string =>
  `${oldPastBound} of ${readsPastBound} answers old and unmarked, 2 s after the write`;

const DRILLS: Drill[] = [
  {
    title: 'A product expires under 300 readers',
    env: { CACHE_TTL_MS: String(SHORT_TTL_MS) },
    async run(stack) {
      const options = { ids: [1, 2, 3], readers: 300, ttlMs: SHORT_TTL_MS, loadMs: 100 };
      const { loads, errors } = await stampede(stack, options);
      return `${loads} queries, ${errors} errors`;
    },
  },
  {
    title: 'A load that began before a write ends 600 ms after it',
    run: async (stack) =>
      oldAnswers(await staleRefill(stack, { id: 1, meanwhile: () => sleep(600) })),
  },
  {
    title: 'The writer dies right after its commit',
    run: async (stack) => oldAnswers(await crashAfterCommit(stack, 1)),
  },
  {
    title: 'Redis is away for 4 s, under 600 reads a second',
    async run(stack) {
      const timing = { perSecond: 600, beforeMs: 1000, outageMs: 4000, afterMs: 1000 };
      const workload = zipf({ products: PRODUCTS });
      const { samples, loads } = await redisOutage(stack, { workload, ...timing });
      const { okShare, p99Ms } = summarise(samples);
      const peak = `at most ${mostInAnySecond(loads)} queries a second`;
      return `${peak}, ${(okShare * 100).toFixed(1)}% answered, p99 ${p99Ms.toFixed(0)} ms`;
    },
  },
];

export const drills: Case = {
  name: 'drills',
  title: "The lab's drills, on two instances of each",
  async run({ mysqlUrl }) {
    for (const drill of DRILLS) {
      console.log(`  ${drill.title}`);
      for (const contender of CONTENDERS) {
        const options = { mysqlUrl, products: PRODUCTS, proxied: true };
        const outcome = await withStack(options, async (stack) => {
          await Promise.all([0, 1].map(() => start(stack, contender, drill.env)));
          return drill.run(stack);
        });
        console.log(`    ${contender.name.padEnd(16)}${outcome}`);
      }
    }
  },
};
