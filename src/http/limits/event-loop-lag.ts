const TICK_MS = 20;
/** A pause of the process is one delay, and the requests that piled up may cause another. */
const DELAYS_BEFORE_SHEDDING = 3;
/** Delays are forgotten after this many punctual ticks in a row, which is about a second. */
const PUNCTUAL_TICKS = 50;
/** A turn of the loop always takes this many requests. So fewer connections are never refused. */
const REQUESTS_PER_TURN = 128;

/**
 * Tells when more requests arrive than the process can serve.
 *
 * In each turn, the event loop reads every socket that is ready, and only then runs its timers. With
 * thousands of ready sockets a turn takes seconds. The heartbeat is late, and Redis's replies time
 * out unread. A timer measures that lag. After several delays of `maxLagMs`, each turn serves
 * requests for half of that time. The other half is left for refusing the rest.
 */
export class EventLoopLag {
  private timer: NodeJS.Timeout | undefined;
  private dueAt = Infinity;
  /** The lag up to this time has been counted as a delay already. */
  private countedUntil = 0;
  private delays = 0;
  private punctualTicks = 0;
  private sinceTick = { requests: 0, late: 0, refused: 0 };

  constructor(private readonly maxLagMs: number) {}

  start(): void {
    this.dueAt = performance.now() + TICK_MS;
    this.timer = setTimeout(() => this.tick(), TICK_MS).unref();
  }

  /** Asked once for each request. While the loop keeps up, it seldom even reads the clock. */
  shouldRefuse(): boolean {
    const { sinceTick } = this;
    // One turn can outlast the heartbeat's trust, so delays are also counted inside a turn.
    if (++sinceTick.requests % REQUESTS_PER_TURN === 0) this.countDelay(performance.now());
    if (this.delays < DELAYS_BEFORE_SHEDDING) return false;

    const lagMs = performance.now() - this.dueAt;
    if (lagMs > 0) sinceTick.late++;
    if (sinceTick.late <= REQUESTS_PER_TURN || lagMs < this.maxLagMs / 2) return false;
    sinceTick.refused++;
    return true;
  }

  stop(): void {
    clearTimeout(this.timer);
  }

  private countDelay(now: number): void {
    if (now - Math.max(this.dueAt, this.countedUntil) <= this.maxLagMs) return;
    this.delays++;
    this.countedUntil = now;
  }

  private tick(): void {
    const now = performance.now();
    this.countDelay(now);
    // A tick that is on time only because requests were refused does not end the overload.
    const isPunctual = now - this.dueAt <= this.maxLagMs && this.sinceTick.refused === 0;
    this.punctualTicks = isPunctual ? this.punctualTicks + 1 : 0;
    if (this.punctualTicks === PUNCTUAL_TICKS) this.delays = 0;

    this.sinceTick = { requests: 0, late: 0, refused: 0 };
    this.dueAt = now + TICK_MS;
    this.timer?.refresh();
  }
}
