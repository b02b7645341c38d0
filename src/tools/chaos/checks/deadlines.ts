import { type History, overlapMs, type Read, type Violation, type Write } from '../history.js';

type Stalls = History['stalls'];

const READ_STATUSES = [200, 404, 503];

/**
 * Promise 6: a read ends in time with data, a 404, or a 503 and `Retry-After`. A write may wait for
 * locks, but it too gets an answer, and never a 500.
 *
 * A request is excused if its own instance was frozen or dead at any moment of it. A fault of
 * Redis, MySQL or the network excuses nothing. Stalls are taken off a read's time.
 */
export function checkDeadlines(
  { reads, writes, downtimes, stalls }: Pick<History, 'reads' | 'writes' | 'downtimes' | 'stalls'>,
  readDeadlineMs: number,
): Violation[] {
  const isExcused = ({ instance, startMs, endMs }: Read | Write): boolean =>
    downtimes.some((d) => d.instance === instance && d.startMs <= endMs && startMs <= d.endMs);

  return [...reads, ...writes].flatMap((request): Violation[] => {
    if (isExcused(request)) return [];
    const flaw = wrongAnswer(request) ?? lateness(request, stalls, readDeadlineMs);
    return flaw ? [{ promise: 6, claim: `A ${request.kind} ${flaw}.`, events: [request] }] : [];
  });
}

function wrongAnswer(request: Read | Write): string | undefined {
  const { status } = request;
  if (status === 0) return 'got no answer from an instance that was running';
  if (status === 503 && !request.hasRetryAfter) return 'was answered 503 without Retry-After';
  if (request.kind === 'write') return status === 500 ? 'was answered 500' : undefined;
  if (!READ_STATUSES.includes(status)) return `was answered ${status}`;
  if (request.list) return status === 404 ? 'of a list was answered 404' : undefined;
  const named = request.seen.map(({ id }) => id);
  const isComplete = named.sort().join() === request.ids.toSorted().join();
  return status === 503 || isComplete ? undefined : 'was answered about other ids than it named';
}

function lateness(request: Read | Write, stalls: Stalls, deadlineMs: number): string | undefined {
  const tookMs = request.endMs - request.startMs;
  if (request.kind === 'write' || tookMs <= deadlineMs) return undefined;
  const stalledMs = stalledMsOf(request, stalls);
  if (tookMs - stalledMs <= deadlineMs) return undefined;
  return `took ${Math.round(tookMs)} ms, of which stalls explain ${Math.round(stalledMs)}`;
}

/** A moment in which both the checker and the instance stalled counts once. */
function stalledMsOf(read: Read, stalls: Stalls): number {
  const own = stalls
    .filter((stall) => overlapMs(stall, read) > 0)
    .filter(({ instance = read.instance }) => instance === read.instance)
    .sort((a, b) => a.startMs - b.startMs);
  const uncounted = { startMs: read.startMs, endMs: read.endMs };
  let totalMs = 0;
  for (const stall of own) {
    totalMs += overlapMs(stall, uncounted);
    uncounted.startMs = Math.max(uncounted.startMs, stall.endMs);
  }
  return totalMs;
}
