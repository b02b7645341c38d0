export type Point = [seconds: number, value: number];

export type Curve = Point[];

/** What a trial measured. A chart draws a curve whole; a table and a check take its peak. */
export type Measure = number | Curve;

export function peakOf(measure: Measure): number {
  return typeof measure === 'number' ? measure : Math.max(...measure.map(([, value]) => value));
}

/**
 * How many events the last second held, over time. Takes them oldest first.
 *
 * Each point has the highest count since the point before, so the curve's peak is the busiest second
 * of all, wherever that second begins. The curve goes on past `forMs` if the events do.
 */
export function perSecond(
  events: { atMs: number }[],
  { fromMs, forMs, stepMs }: { fromMs: number; forMs: number; stepMs: number },
): Curve {
  let [first, next] = [0, 0];
  const countAt = (atMs: number): number => {
    while (first < next && atMs - events[first]!.atMs >= 1000) first++;
    return next - first;
  };
  const curve: Curve = [];
  for (let offsetMs = 0; offsetMs <= forMs || next < events.length; offsetMs += stepMs) {
    let most = 0;
    while (next < events.length && events[next]!.atMs <= fromMs + offsetMs) {
      most = Math.max(most, countAt(events[next++]!.atMs));
    }
    curve.push([offsetMs / 1000, Math.max(most, countAt(fromMs + offsetMs))]);
  }
  return curve;
}
