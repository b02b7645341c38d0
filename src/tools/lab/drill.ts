import type { Chart, Table } from './charts/chart.js';
import { type Measure, peakOf } from './charts/curve.js';
import { figure } from './format.js';
import type { Remedy } from './glossary.js';
import type { Lab } from './lab.js';

export interface Drill {
  name: string;
  title: string;
  /** What goes wrong and why, for someone who has read nothing else. */
  problem: string;
  /** The page of `docs/guide` that teaches it, without `.md`. */
  guide: string;
  run(lab: Lab): Promise<Finding>;
}

export interface Finding {
  /** What was done, and what was switched off so as not to hide the failure. */
  method: string;
  table: Table;
  charts: Chart[];
  checks: Check[];
  /** The defences that its trials use, besides those that its checks name. */
  alsoExplain?: Remedy[];
}

/** A failure, defined as a figure above a limit, and measured without a defence and with it. */
export interface Check {
  figure: string;
  limit: number;
  /** A sentence that says what happened without the defence, with the figure in it. */
  failure: string;
  defence: Remedy;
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
export function checkOf<Key extends string>(
  off: (Record<NoInfer<Key>, Measure> & { label: string }) | undefined,
  on: (Record<NoInfer<Key>, Measure> & { label: string }) | undefined,
  key: Key,
  terms: Pick<Check, 'figure' | 'limit' | 'defence'> & { failure: (count: string) => string },
): Check {
  return {
    ...terms,
    failure: terms.failure(figure(peakOf(off![key]))),
    off: { label: off!.label, value: peakOf(off![key]) },
    on: { label: on!.label, value: peakOf(on![key]) },
  };
}
