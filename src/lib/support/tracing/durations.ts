import { ownStorage } from '../ambient.js';

interface Total {
  ms: number;
  running: number;
  /** When `running` last rose from 0. */
  since: number;
}

/**
 * How long steps took, by name. Steps of one name that overlap count once: 100 keys that wait 2 ms
 * for Redis together have cost their request 2 ms.
 */
export class Durations {
  private readonly totals = new Map<string, Total>();

  get hasRunningStep(): boolean {
    for (const { running } of this.totals.values()) if (running > 0) return true;
    return false;
  }

  begin(name: string, now: number): void {
    const total = this.totals.get(name);
    if (!total) this.totals.set(name, { ms: 0, running: 1, since: now });
    else if (total.running++ === 0) total.since = now;
  }

  end(name: string, now: number): void {
    const total = this.totals.get(name)!;
    if (--total.running === 0) total.ms += now - total.since;
  }

  /** In the order in which the steps first began. One that is still running counts until `now`. */
  list(now: number): [name: string, ms: number][] {
    return Array.from(this.totals, ([name, { ms, running, since }]) => [
      name,
      running > 0 ? ms + now - since : ms,
    ]);
  }
}

/**
 * The durations of the current request. It is set only for `Server-Timing`, so it costs nothing
 * when that is off.
 */
export const requestDurations = ownStorage<Durations>();
