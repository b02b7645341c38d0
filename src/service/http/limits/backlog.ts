/** This many requests may start at once in a turn of the loop. A backlog this short is never refused. */
const FEW_REQUESTS = 128;
/** While there is a backlog. With the slowest requests, a turn then takes about 100 ms. */
const STARTS_PER_TURN = 32;

interface Waiting {
  since: number;
  start: () => void;
  refuse: () => void;
}

/**
 * Keeps the turns of the event loop short when more requests arrive than the process can serve.
 *
 * In each turn, the loop reads every socket that is ready, and only then runs its timers. If
 * thousands of requests all started there, a turn would take seconds. The heartbeat would be late,
 * and Redis's replies would time out unread. So a crowd waits here and starts a few at a time, with
 * the timers and the stores' replies in between. Those who have waited for `maxLagMs` are refused.
 */
export class Backlog {
  private readonly waiting: Waiting[] = [];
  private startedInTurn = 0;

  constructor(private readonly maxLagMs: number) {}

  /** Asked once for each request. If the answer is no, the request must be added. */
  mayStartNow(): boolean {
    if (this.waiting.length > 0 || this.startedInTurn === FEW_REQUESTS) return false;
    if (this.startedInTurn++ === 0) setImmediate(() => this.endTurn());
    return true;
  }

  add(start: () => void, refuse: () => void): void {
    this.waiting.push({ since: performance.now(), start, refuse });
  }

  private endTurn(): void {
    this.startedInTurn = 0;
    if (this.waiting.length === 0) return;
    const refused = this.waiting.splice(0, this.countOverdue());
    const started = this.waiting.splice(0, STARTS_PER_TURN);
    if (this.waiting.length > 0) setImmediate(() => this.endTurn());
    for (const { refuse } of refused) refuse();
    for (const { start } of started) start();
  }

  private countOverdue(): number {
    const oldestAllowed = performance.now() - this.maxLagMs;
    const most = this.waiting.length - FEW_REQUESTS;
    let count = 0;
    while (count < most && this.waiting[count]!.since < oldestAllowed) count++;
    return count;
  }
}
