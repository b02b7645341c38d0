import { type Check, type Finding, type Verdict, verdictOf } from '../drill.js';
import { figure } from '../format.js';

/** What `report.json` holds, and all that the page and the terminal show. */
export interface Report {
  command: string;
  version: string;
  startedAt: string;
  seconds: number;
  workload: string;
  /** Hardware, load, and the versions of Node and the servers. */
  machine: string;
  drills: DrillResult[];
}

export type Outcome =
  | ({ kind: 'measured'; verdict: Verdict } & Finding)
  | { kind: 'broken'; verdict: 'could not run'; error: string };

export type DrillResult = { name: string; title: string; seconds: number } & Outcome;

export function judge(finding: Finding): Outcome {
  const verdict = finding.checks.map(verdictOf).find((each) => each !== 'shown') ?? 'shown';
  return { kind: 'measured', verdict, ...finding };
}

export function notShown({ drills }: Report): DrillResult[] {
  return drills.filter(({ verdict }) => verdict !== 'shown');
}

export function conclusion(report: Report): string {
  const failed = notShown(report).map(({ name, verdict }) => `${name} (${verdict})`);
  if (failed.length > 0) return `Not shown in this run: ${failed.join(', ')}.`;
  return 'Every failure appeared without its defence, and was gone with it.';
}

export function describeCheck({ figure: what, limit, off, on }: Check): string {
  const readings = [off, on].map(({ label, value }) => `${label}: ${figure(value)}.`);
  return `${what}; over ${figure(limit)} is the failure. ${readings.join(' ')}`;
}
