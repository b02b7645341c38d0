import { type Check, type Drill, type Finding, type Verdict, verdictOf } from '../drill.js';
import { figure } from '../format.js';
import { REMEDIES } from '../glossary.js';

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

export type DrillResult = Omit<Drill, 'run'> & { seconds: number } & Outcome;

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

/** What failed, what stopped it and by how much. */
export function describeCheck(check: Check): string {
  const rule =
    check.limit === 0 ? 'Even one is a failure.' : `More than ${figure(check.limit)} is a failure.`;
  return `${check.failure} ${describeEffect(check)} ${rule}`;
}

function describeEffect(check: Check): string {
  const { off, on } = check;
  const [defence] = REMEDIES[check.defence];
  const left = figure(on.value);
  switch (verdictOf(check)) {
    case 'failure remains':
      return `With ${defence}, it was ${left}, which is still too many.`;
    case 'failure did not appear':
      return `That is too few to show the failure. With ${defence}, it was ${left}.`;
    case 'shown': {
      // Rounded down, so that only zero is ever called 100% fewer.
      const percent = Math.floor((100 * (off.value - on.value)) / off.value);
      return `With ${defence}, that fell to ${left}${on.value > 0 ? `, or ${percent}% fewer` : ''}.`;
    }
  }
}
