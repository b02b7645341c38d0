import fc from 'fast-check';
import {
  CountMinSketch,
  aged,
  merge,
  MEMORY_MS,
  RANKED_KEYS,
  ReadSample,
  RecentReads,
  TopKeys,
} from './ranking.js';

const times = (count, make) => Array.from({ length: count }, (_, n) => make(n));

describe('the sample of reads', () => {
  const sampleOf = (reads, size) => {
    const sample = new ReadSample(size);
    for (const key of reads) sample.add(key);
    return sample;
  };

  it('holds every read while there is room, and is empty once taken', () => {
    const sample = sampleOf(['a', 'b', 'a'], 4);
    expect(sample.take()).toEqual({ keys: ['a', 'b', 'a'], weight: 1 });
    expect(sample.take().keys).toEqual([]);
  });

  it.each([
    ['come first', (n) => n < 10_000],
    ['come last', (n) => n >= 30_000],
    ['come in a cycle', (n) => n % 4 === 0],
  ])('keeps the share of a key whose reads %s', (_, isHot) => {
    const reads = times(40_000, (n) => (isHot(n) ? 'hot' : 'cold'));
    const { keys, weight } = sampleOf(reads, 2000).take();
    expect([keys.length, weight]).toEqual([2000, 20]);
    // Seven standard deviations.
    expect(Math.abs(keys.filter((key) => key === 'hot').length - 500)).toBeLessThan(135);
  });
});

describe('the sketch', () => {
  it('never counts a key too low', () => {
    const neverLow = fc.property(
      fc.array(fc.string({ maxLength: 2 }), { size: 'max', maxLength: 300 }),
      (keys) => {
        const sketch = new CountMinSketch();
        const counts = new Map();
        return keys.every((key) => {
          counts.set(key, (counts.get(key) ?? 0) + 1);
          return sketch.add(key, 1) >= counts.get(key);
        });
      },
    );
    fc.assert(neverLow, { seed: 1, numRuns: 20 });
  });
});

describe('the top keys', () => {
  it('settle on the rate of a steady key, and forget it when its reads stop', () => {
    const top = new TopKeys();
    for (let tick = 0; tick < 160; tick++) top.count(['a', 'a', 'b'], 10, 250);
    const [[first, rate], [second]] = top.ranking.rates;
    expect([first, second]).toEqual(['a', 'b']);
    expect(Math.abs(rate / 80 - 1)).toBeLessThan(0.03);
    expect(rate / top.ranking.total).toBeCloseTo(2 / 3);

    top.count([], 0, 60_000);
    expect(top.ranking.rates).toEqual([]);
  });

  it('find a few steady keys amid a scan, and remember a bounded number', () => {
    const top = new TopKeys();
    const steady = times(10, (n) => `steady ${n}`);
    for (let tick = 0; tick < 30; tick++) {
      top.count([...times(2000, (n) => String(tick * 2000 + n)), ...steady], 1, 250);
    }
    const { rates } = top.ranking;
    expect(rates).toHaveLength(RANKED_KEYS);
    expect(new Set(rates.slice(0, 10).map(([key]) => key))).toEqual(new Set(steady));
  });
});

it('drops a key from the recent reads once its reads stop, however busy it was', () => {
  const recent = new RecentReads();
  recent.add(['busy'], 10_000, 0);
  recent.add(['quiet'], 5, MEMORY_MS - 1);
  expect(recent.ranking().total).toBe(2001);
  recent.add([], 0, MEMORY_MS);
  expect(recent.ranking()).toEqual({ total: 1, rates: [['quiet', 1]] });
  recent.add([], 0, 2 * MEMORY_MS);
  expect(recent.ranking()).toEqual({ total: 0, rates: [] });
});

it("sums rankings by key, and fades an instance's last one", () => {
  const live = {
    total: 10,
    rates: [
      ['a', 5],
      ['b', 4],
    ],
  };
  const gone = aged({ total: 4, rates: [['b', 4]] }, MEMORY_MS * Math.LN2);
  expect(merge([live, gone])).toEqual({
    total: expect.closeTo(12),
    rates: [
      ['b', expect.closeTo(6)],
      ['a', 5],
    ],
  });
});
