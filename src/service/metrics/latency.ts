/** Upper bounds. A histogram is one count per bucket, so those of a fleet simply add up. */
export const BUCKETS_MS = [
  0.05,
  0.1,
  0.25,
  0.5,
  1,
  2.5,
  5,
  10,
  25,
  50,
  100,
  250,
  500,
  1000,
  2500,
  Infinity,
];

export function emptyHistogram(): number[] {
  return BUCKETS_MS.map(() => 0);
}

export function bucketOf(ms: number): number {
  let bucket = 0;
  while (ms > BUCKETS_MS[bucket]!) bucket++;
  return bucket;
}

export function addHistograms(histograms: number[][]): number[] {
  return BUCKETS_MS.map((_, bucket) => histograms.reduce((sum, one) => sum + one[bucket]!, 0));
}

/** Interpolates within a bucket, as Prometheus does. An empty histogram has no quantiles. */
export function quantileMs(histogram: number[], quantile: number): number | null {
  let rank = quantile * histogram.reduce((sum, count) => sum + count, 0);
  for (const [bucket, count] of histogram.entries()) {
    if (count > 0 && rank <= count) {
      const [low, high] = [BUCKETS_MS[bucket - 1] ?? 0, BUCKETS_MS[bucket]!];
      return high === Infinity ? low : low + ((high - low) * rank) / count;
    }
    rank -= count;
  }
  return null;
}
