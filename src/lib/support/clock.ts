/** Monotonic milliseconds: no promise depends on a wall clock, which can be set back. */
export class Clock {
  now(): number {
    return performance.now();
  }
}
