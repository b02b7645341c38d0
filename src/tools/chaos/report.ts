import { describeMachine, mostInAnySecond, tally } from '../rig/index.js';
import { type ChaosOptions, LIMITS, type Run, runChaos } from './chaos.js';
import { checkHistory } from './checks/check-history.js';
import {
  groupBy,
  type Fault,
  isList,
  now,
  outcomeOf,
  type Read,
  type Violation,
} from './history.js';
import { describeEvent, seconds } from './describe-event.js';

const LEAST_ANSWERED = 0.95;
/** A list that a write has changed has no copy to fall back on while MySQL is away. */
const LEAST_LISTS_ANSWERED = 0.8;
const SHOWN_PER_PROMISE = 3;
/** A fault that ended this shortly before a violation may be its cause. */
const AFTERMATH_MS = 3000;

/** Runs, checks and prints. Tells whether the promises held and enough reads were answered. */
export async function reportChaos(options: ChaosOptions): Promise<boolean> {
  let zeroMs = 0;
  console.log(`Starting: ${commandOf(options)}`);
  const run = await runChaos(options, {
    started(stack) {
      zeroMs = now();
      console.log(`${describeMachine(stack)}\n`);
    },
    mended(fault, { reads, writes }) {
      const counts = `${count(reads.length)} reads, ${count(writes.length)} writes`;
      console.log(`${describeEvent(fault, zeroMs).padEnd(70)} ${counts}`);
    },
  });

  const violations = checkHistory(run.history, LIMITS);
  for (const alike of groupBy(violations, ({ promise }) => String(promise)).values()) {
    for (const violation of alike.slice(0, SHOWN_PER_PROMISE)) {
      printViolation(violation, run.history.faults, zeroMs);
    }
  }
  const answered = {
    byId: answeredShare(run.visits.filter((read) => !isList(read))),
    lists: answeredShare(run.visits.filter(isList)),
  };
  printTotals(run, answered, violations);
  const passed =
    violations.length === 0 &&
    answered.byId >= LEAST_ANSWERED &&
    answered.lists >= LEAST_LISTS_ANSWERED;
  console.log(`\nSeed ${options.seed} ${passed ? 'passed' : `FAILED: ${commandOf(options)}`}`);
  return passed;
}

/** Nothing is excused here: a read that met a frozen instance is one that a client waited for. */
function answeredShare(visits: Read[]): number {
  const isAnswered = ({ status, startMs, endMs }: Read): boolean =>
    (status === 200 || status === 404) && endMs - startMs <= LIMITS.readDeadlineMs;
  return visits.filter(isAnswered).length / visits.length;
}

function printViolation(violation: Violation, faults: Fault[], zeroMs: number): void {
  const { promise, claim, events } = violation;
  const last = events.at(-1)!;
  const suspects = faults.filter(
    ({ startMs, endMs }) => startMs < last.endMs && endMs > last.startMs - AFTERMATH_MS,
  );
  console.log(`\nPromise ${promise} is broken. ${claim}`);
  for (const event of [...suspects, ...events].sort((a, b) => a.startMs - b.startMs)) {
    console.log(describeEvent(event, zeroMs));
  }
}

function printTotals(
  { history, visits }: Run,
  answered: Record<'byId' | 'lists', number>,
  violations: Violation[],
): void {
  const { reads, writes, faults, queries, stalls } = history;
  const stale = visits.filter(({ detail }) => detail === 'stale').length / visits.length;
  const strong = reads.filter(({ isStrong }) => isStrong);
  const unmarked = strong.filter(({ seen, detail }) => seen.length > 0 && detail !== 'stale');
  const lists = reads.filter(isList);
  const struck = faults.filter((fault) => fault.struck);
  const stalledMs = stalls
    .filter(({ instance }) => instance === undefined)
    .reduce((sum, { startMs, endMs }) => sum + endMs - startMs, 0);
  console.log(`
Reads       ${count(reads.length)}, of which ${count(visits.length)} through the balancer
Strong      ${count(strong.length)}, of which ${count(unmarked.length)} answered with no mark
Pages       ${describeLists(lists.filter(({ list }) => list.sku === undefined))}
SKUs        ${describeLists(lists.filter(({ list }) => list.sku !== undefined))}
Answered    ${percent(answered.byId)} by id (at least ${LEAST_ANSWERED * 100}%), ${percent(answered.lists)} of pages and SKUs (at least ${LEAST_LISTS_ANSWERED * 100}%), ${percent(stale)} marked stale
Writes      ${counted(writes.map(outcomeOf))}
Faults      ${counted(struck.map(({ name }) => name))}
MySQL       ${mostInAnySecond(queries)} product queries in its busiest second; ${count(queries.length)} in all, ${count(queries.filter(({ kind }) => kind === 'list').length)} for pages and SKUs
Stalled     the checker itself, for ${seconds(stalledMs)}
Violations  ${counted(violations.map(({ promise }) => `of promise ${promise}`))}`);
}

/** Only an unmarked answer is held to promise 4, and only one from a cache could have been old. */
function describeLists(reads: Read[]): string {
  const unmarked = reads.filter(({ status, detail }) => status === 200 && detail !== 'stale');
  const strong = unmarked.filter(({ isStrong }) => isStrong);
  const cached = unmarked.filter(({ idsFrom }) => idsFrom !== 'origin');
  return (
    `${count(reads.length)}, of which ${count(unmarked.length)} answered with no mark: ` +
    `${count(strong.length)} strong, ${count(cached.length)} with cached ids`
  );
}

function commandOf({
  seed,
  minutes,
  topology,
  rate,
  disable = [],
  faults = [],
}: ChaosOptions): string {
  return [
    `npm run chaos -- --seed ${seed} --minutes ${minutes} --topology ${topology} --rate ${rate}`,
    ...(disable.length > 0 ? [`--disable ${disable.join()}`] : []),
    ...(faults.length > 0 ? [`--faults ${faults.join()}`] : []),
  ].join(' ');
}

function counted(values: string[]): string {
  const parts = Object.entries(tally(values.toSorted())).map(([name, n]) => `${count(n)} ${name}`);
  return parts.length > 0 ? `${count(values.length)}: ${parts.join(', ')}` : '0';
}

function count(value: number): string {
  return value.toLocaleString('en');
}

function percent(share: number): string {
  return `${(share * 100).toFixed(2)}%`;
}
