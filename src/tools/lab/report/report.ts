import type { Table } from '../charts/chart.js';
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

/** How one drill was run. */
export interface Conditions {
  seconds: number;
  /** The share of the machine's cores that other programs used meanwhile, from 0 to 1. */
  otherWork: number;
  /** The command that runs this drill alone. */
  rerun: string;
}

export type DrillResult = Omit<Drill, 'run'> & Conditions & Outcome;

/** From this share of other work on, the lab's own processes often have to wait for a core. */
const BUSY_SHARE = 1 / 3;

export function wasBusy({ otherWork }: Conditions): boolean {
  return otherWork >= BUSY_SHARE;
}

export function judge(finding: Finding, conditions: Conditions): Outcome {
  const verdict = finding.checks.map(verdictOf).find((each) => each !== 'shown') ?? 'shown';
  return { kind: 'measured', verdict, ...(wasBusy(conditions) ? withoutNotes(finding) : finding) };
}

/** A note puts the difference between two rows down to a defence. On a busy machine it may be noise. */
function withoutNotes(finding: Finding): Finding {
  const bare = <T extends Table>(table: T): T => ({
    ...table,
    rows: table.rows.map((row) => ({ ...row, note: undefined })),
  });
  const charts = finding.charts.map((chart) => (chart.kind === 'bars' ? bare(chart) : chart));
  return { ...finding, table: bare(finding.table), charts };
}

export function notShown({ drills }: Report): DrillResult[] {
  return drills.filter(({ verdict }) => verdict !== 'shown');
}

export function conclusion(report: Report): string {
  const failed = notShown(report).map(
    ({ title, name, verdict }) => `“${title}” (${name}: ${verdict})`,
  );
  const result =
    failed.length > 0
      ? `Not shown in this run: ${failed.join(', ')}.`
      : 'Every failure appeared without its defence, and was gone with it.';
  const busy = report.drills.filter(wasBusy).length;
  if (busy === 0) return result;
  return (
    `${result} The machine was busy with other work during ${busy} of ${report.drills.length} ` +
    'drills, so their figures may be wrong. Each of them says how to run it again.'
  );
}

/** Why to run a drill again, if there is a reason. The command follows these words. */
export function whyRerun(drill: DrillResult): string | undefined {
  if (!wasBusy(drill)) return drill.verdict === 'shown' ? undefined : 'To run this drill again:';
  return (
    `The machine was busy: other programs used ${Math.round(100 * drill.otherWork)}% of its cores. ` +
    'Times, errors and small differences may come from that, and not from a defence. Run this ' +
    'drill again when the machine is idle:'
  );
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

/** What the terminal shows of a drill. */
export function renderOutcome(drill: DrillResult): string {
  const result =
    drill.kind === 'broken'
      ? [`✗ Could not run: ${drill.error}`]
      : ['', ...tableLines(drill.table), '', ...drill.checks.map(checkLine)];
  const why = whyRerun(drill);
  if (why) result.push('', `${why} ${drill.rerun}`);
  return result.map((line) => `  ${line}`.trimEnd()).join('\n');
}

function checkLine(check: Check): string {
  const verdict = verdictOf(check);
  return `${verdict === 'shown' ? '✓' : `✗ The ${verdict}.`} ${describeCheck(check)}`;
}

function tableLines({ columns, rows }: Table): string[] {
  const cells = [['', ...columns], ...rows.map((row) => [row.label, ...row.values.map(figure)])];
  const widthOf = (column: number): number => Math.max(...cells.map((row) => row[column]!.length));
  return cells.map((row, n) => {
    const padded = row.map((cell, column) =>
      column === 0 ? cell.padEnd(widthOf(column)) : cell.padStart(widthOf(column)),
    );
    return [...padded, rows[n - 1]?.note ?? ''].join('   ');
  });
}
