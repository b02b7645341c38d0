import type { Stack, StackOptions, Summary, Trace } from '../rig/index.js';

/** One measurement. Without a target it is there for context, and cannot miss. */
export interface Figure {
  label: string;
  measured: string;
  target?: { text: string; met: boolean };
}

export interface Scenario {
  name: string;
  title: string;
  /** The stack that it needs, over a default of one product for each id of the trace. */
  stack: StackOptions;
  /** The stack is new, its Bloom filter is built, and it has cached no product. */
  run(stack: Stack, trace: Trace): Promise<Figure[]>;
}

export function noted(label: string, value: number, unit = ''): Figure {
  return { label, measured: format(value, unit) };
}

export function atMost(label: string, value: number, limit: number, unit = ''): Figure {
  const target = { text: `at most ${format(limit, unit)}`, met: value <= limit };
  return { ...noted(label, value, unit), target };
}

export function atLeast(label: string, value: number, limit: number, unit = ''): Figure {
  const target = { text: `at least ${format(limit, unit)}`, met: value >= limit };
  return { ...noted(label, value, unit), target };
}

/** The share answered 200, and what the rest got. */
export function answered({ okShare, statuses }: Summary, leastPercent: number): Figure[] {
  const others = Object.entries(statuses).filter(([status]) => status !== '200');
  return [
    atLeast('answered 200', okShare * 100, leastPercent, '%'),
    ...others.map(([status, count]) =>
      noted(status === '0' ? 'got no answer' : `answered ${status}`, count),
    ),
  ];
}

function format(value: number, unit: string): string {
  const maximumFractionDigits = unit === '%' ? 3 : 0;
  return value.toLocaleString('en', { maximumFractionDigits }) + unit;
}
