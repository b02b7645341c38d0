import { setTimeout as sleep } from 'node:timers/promises';
import { tabulate } from '../charts/chart.js';
import { checkOf, type Drill } from '../drill.js';
import { figure } from '../format.js';
import type { Stack } from '../../rig/index.js';
import { rename, type StaleRefill, staleRefill as refill } from '../../scenarios/index.js';
import { STALENESS_COLUMNS, stalenessChart, stalenessTone } from './staleness-chart.js';

const DELAY_MS = 500;
const ATTEMPTS = 10;

/** A load that took over `mostMs` is another experiment: past 1250 ms the service drops it. */
const LOADS = {
  quick: { firstId: 100, mostMs: DELAY_MS - 50 },
  slow: { firstId: 200, mostMs: 1150 },
};

export const staleRefill: Drill = {
  name: 'stale-refill',
  title: 'A slow load stores an old value',
  problem:
    'A reader loads a product just before a write, and stores it just after the write has ' +
    'deleted the copy. The cache then holds the old value until its TTL ends.',
  guide: 'consistency',
  async run(lab) {
    const trials = await lab.compare(
      {
        instances: 2,
        proxied: true,
        off: ['hotKeys'],
        env: { SECOND_DELETE_DELAY_MS: String(DELAY_MS) },
      },
      [
        { label: 'Plain delete', off: ['leaseCheck', 'logCheck', 'outbox'] },
        { label: 'Delayed double delete', off: ['leaseCheck', 'logCheck'] },
        { label: 'Lease', off: ['logCheck'] },
        { label: 'Log check, no lease check', off: ['leaseCheck'] },
      ],
      async (stack) => {
        // The first write of a process is slow.
        await rename(stack.instance(1), 1);
        return { quick: await race(stack, 'quick'), slow: await race(stack, 'slow') };
      },
    );

    const rows = trials.flatMap(({ label, quick, slow }) =>
      [quick, slow].map((trial) => ({
        ...trial,
        label: `${label}, ${figure(Math.round(trial.loadMs))} ms load`,
        tone: stalenessTone(trial),
      })),
    );
    const [plainQuick, , doubleQuick, doubleSlow, , leaseSlow, , logSlow] = rows;
    return {
      method:
        'One instance reads a product from MySQL, and a proxy holds the reply while another ' +
        'instance changes the product and deletes its entry. A quick load is let go at once, a ' +
        `slow one only after the second delete, which is due ${DELAY_MS} ms after the write. ` +
        'The lease refuses to store such a load. The log check lets it be stored, and refuses ' +
        'to serve it. Reads begin when the race is over. ' +
        'Hot-key refresh, the auditor and the binlog are off, since each could repair the entry.',
      table: tabulate(rows, STALENESS_COLUMNS),
      charts: [
        stalenessChart('stale-refill', 'A load that began before a write ends after it', rows),
      ],
      checks: [
        checkOf(plainQuick, doubleQuick, 'oldPastBound', {
          figure: 'Old answers after a quick load',
          limit: 0,
          defence: 'doubleDelete',
          failure: (n) =>
            `With one delete, ${n} of ${plainQuick!.readsPastBound} reads past the staleness bound got the old value.`,
        }),
        checkOf(doubleSlow, leaseSlow, 'oldPastBound', {
          figure: 'Old answers after a slow load',
          limit: 0,
          defence: 'leaseCheck',
          failure: (n) =>
            `The load outlasted the second delete too, and ${n} of ${doubleSlow!.readsPastBound} reads past the staleness bound got the old value.`,
        }),
        checkOf(doubleSlow, logSlow, 'oldPastBound', {
          figure: 'Old answers when the slow load is stored',
          limit: 0,
          defence: 'logCheck',
          failure: (n) =>
            `With the two deletes alone, ${n} of ${doubleSlow!.readsPastBound} reads past the staleness bound got the old value.`,
        }),
      ],
    };
  },
};

/** Repeats only for a load that took too long, never for its outcome. */
async function race(stack: Stack, speed: keyof typeof LOADS): Promise<StaleRefill> {
  const { firstId, mostMs } = LOADS[speed];
  const meanwhile = speed === 'slow' ? () => secondDelete(stack) : undefined;
  for (let attempt = 0; attempt < ATTEMPTS; attempt++) {
    const result = await refill(stack, { id: firstId + 2 * attempt, meanwhile });
    if (result.loadMs <= mostMs) return result;
  }
  throw new Error(`This machine is too busy to end a ${speed} load within ${mostMs} ms`);
}

async function secondDelete(stack: Stack): Promise<void> {
  await sleep(DELAY_MS);
  await stack.outboxDrained();
  // The keys are deleted just after the row.
  await sleep(100);
}
