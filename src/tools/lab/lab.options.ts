import { basename } from 'node:path';
import { figure } from './format.js';
import type { LabSettings } from './lab.js';
import { readTrace, zipf } from '../rig/index.js';

/** Every id up to a trace's highest is seeded, at about 1 KB each. */
const MOST_PRODUCTS = 1_000_000;

export interface LabOptions {
  quick: boolean;
  seed: number;
  trace?: string;
  out: string;
  charts?: string;
}

/** Reads the trace, if there is one, so that a bad one is refused before anything starts. */
export async function settingsOf({ quick, seed, trace }: LabOptions): Promise<LabSettings> {
  const products = quick ? 5000 : 10_000;
  if (trace === undefined) {
    const workloadName = `Zipf over ${figure(products)} products, seed ${seed}`;
    const workload: LabSettings['workload'] = () => Promise.resolve(zipf({ products, seed }));
    return { quick, seed, products, workload, workloadName };
  }

  const { highestId, length } = await readTrace(trace).catch((cause: Error) => {
    throw new Error(`Cannot use the trace ${trace}: ${cause.message}`, { cause });
  });
  if (highestId > MOST_PRODUCTS) {
    throw new Error(
      `Cannot use the trace ${trace}: it has ids above ${figure(MOST_PRODUCTS)}, and the lab ` +
        'seeds a product for every id up to the highest. Number them from 1.',
    );
  }
  return {
    quick,
    seed,
    products: Math.max(products, highestId),
    workload: () => readTrace(trace),
    workloadName: `${basename(trace)}, ${figure(length)} requests, seed ${seed}`,
  };
}
