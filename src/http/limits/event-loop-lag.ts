const TICK_MS = 20;
/** A pause of the process makes one tick late, and the requests that piled up may make another. */
const LATE_TICKS = 3;
/** Late ticks are forgotten after this many punctual ones in a row, which is about a second. */
const PUNCTUAL_TICKS = 50;
/** A turn of the loop always takes this many requests. So fewer connections are never refused. */
const REQUESTS_PER_TURN = 128;

/**
 * Tells when more requests arrive than the process can serve.
 *
 * In each turn, the event loop reads every socket that is ready, and only then runs its timers. With
 * thousands of ready sockets a turn takes seconds. The heartbeat is late, and Redis's replies time
 * out unread. A timer measures that lag. Once it has been late several times, each turn serves
 * requests for half of `maxLagMs`. The other half is left for refusing the rest.
 */
export class EventLoopLag {
  private timer: NodeJS.Timeout | undefined;
  private dueAt = Infinity;
  private lateTicks = 0;
  private punctualTicks = 0;
  /** Both count from the moment when the next tick was due. */
  private arrived = 0;
  private refused = 0;

  constructor(private readonly maxLagMs: number) {}

  start(): void {
    this.dueAt = performance.now() + TICK_MS;
    this.timer = setTimeout(() => this.tick(), TICK_MS).unref();
  }

  /** Asked once for each request. While the loop keeps up, it costs one comparison. */
  shouldRefuse(): boolean {
    if (this.lateTicks < LATE_TICKS) return false;
    const lagMs = performance.now() - this.dueAt;
    if (lagMs > 0) this.arrived++;
    if (this.arrived <= REQUESTS_PER_TURN || lagMs < this.maxLagMs / 2) return false;
    this.refused++;
    return true;
  }

  stop(): void {
    clearTimeout(this.timer);
  }

  private tick(): void {
    const now = performance.now();
    // A tick that is on time only because requests were refused does not end the overload.
    if (now - this.dueAt > this.maxLagMs || this.refused > 0) {
      this.lateTicks++;
      this.punctualTicks = 0;
    } else if (++this.punctualTicks === PUNCTUAL_TICKS) {
      this.lateTicks = 0;
    }
    this.arrived = this.refused = 0;
    this.dueAt = now + TICK_MS;
    this.timer?.refresh();
  }
}
