import fc from 'fast-check';
import { addHistograms, bucketOf, emptyHistogram, quantileMs } from './latency.js';

function histogramOf(durationsMs) {
  const histogram = emptyHistogram();
  for (const ms of durationsMs) histogram[bucketOf(ms)]++;
  return histogram;
}

describe('a latency histogram', () => {
  it('has no quantile while it is empty', () => {
    expect(quantileMs(emptyHistogram(), 0.5)).toBeNull();
  });

  it('interpolates within a bucket, whose upper bound belongs to it', () => {
    expect(quantileMs(histogramOf([6, 7, 8, 10]), 0.5)).toBe(7.5);
  });

  it('gives the last finite bound for what lies beyond it', () => {
    expect(quantileMs(histogramOf([60_000]), 0.99)).toBe(2500);
  });

  it("puts a fleet's quantile in the bucket of the true one", () => {
    const durations = fc.array(fc.double({ min: 0, max: 2500, noNaN: true }), { minLength: 1 });
    const property = fc.property(fc.array(durations, { minLength: 1 }), (instances) => {
      const sorted = instances.flat().sort((a, b) => a - b);
      const fleet = addHistograms(instances.map(histogramOf));
      for (const quantile of [0.5, 0.75]) {
        const exact = sorted[Math.ceil(quantile * sorted.length) - 1];
        expect(bucketOf(quantileMs(fleet, quantile))).toBe(bucketOf(exact));
      }
    });
    fc.assert(property, { seed: 1 });
  });
});
