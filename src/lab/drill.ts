import type { Chart, Table } from './charts/chart.js';
import type { Lab } from './lab.js';

export interface Drill {
  name: string;
  title: string;
  run(lab: Lab): Promise<Finding>;
}

export interface Finding {
  /** What was done, and what was switched off so as not to hide the failure. */
  method: string;
  table: Table;
  charts: Chart[];
  checks: Check[];
}

/** A failure, defined as a figure above a limit, and measured without a defence and with it. */
export interface Check {
  figure: string;
  limit: number;
  off: Reading;
  on: Reading;
}

export interface Reading {
  label: string;
  value: number;
}

export type Verdict = 'shown' | 'failure did not appear' | 'failure remains';

/** Written so that a figure that is not a number passes neither test. */
export function verdictOf({ limit, off, on }: Check): Verdict {
  if (!(on.value <= limit)) return 'failure remains';
  return off.value > limit ? 'shown' : 'failure did not appear';
}

/** Reads one figure from the trial without the defence, and from the trial with it. */
export function between<Key extends string>(
  off: (Record<NoInfer<Key>, number> & { label: string }) | undefined,
  on: (Record<NoInfer<Key>, number> & { label: string }) | undefined,
  key: Key,
): Pick<Check, 'off' | 'on'> {
  return {
    off: { label: off!.label, value: off![key] },
    on: { label: on!.label, value: on![key] },
  };
}
