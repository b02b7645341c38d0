import { type History, overlapMs, type Violation } from '../history.js';

export interface OriginLimits {
  originMaxQps: number;
  /** How many connections the whole fleet may hold, each with one query on its way. */
  connections: number;
}

/** The gate saves up a little unused rate, and queries take varying times to arrive. */
const TOLERANCE = 1.1;
/** How long MySQL is given to take in a backlog. */
const DRAIN_MS = 250;

/**
 * Promise 1: in no second does MySQL receive more product queries than the fleet's rate.
 *
 * Queries that passed the gate at the proper rate, and were then held up by a frozen MySQL or a
 * silent link, arrive together. A second that such a backlog touches may hold one more query for
 * each connection.
 */
export function checkOriginRate(
  { queries, backlogs }: Pick<History, 'queries' | 'backlogs'>,
  { originMaxQps, connections }: OriginLimits,
): Violation[] {
  const limit = Math.floor(originMaxQps * TOLERANCE);
  const violations: Violation[] = [];
  for (let first = 0, next = 0; first < queries.length; first++) {
    const second = { startMs: queries[first]!.atMs, endMs: queries[first]!.atMs + 1000 };
    while (next < queries.length && queries[next]!.atMs < second.endMs) next++;
    const count = next - first;
    if (count <= limit) continue;
    const draining = backlogs.some(({ endMs }) =>
      overlapMs({ startMs: endMs, endMs: endMs + DRAIN_MS }, second),
    );
    if (draining && count <= limit + connections) continue;
    violations.push({
      promise: 1,
      claim: `MySQL received ${count} product queries in a second, for a rate of ${originMaxQps}.`,
      events: [{ kind: 'queries', count, ...second }],
    });
    first = next - 1;
  }
  return violations;
}
