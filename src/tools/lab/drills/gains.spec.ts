import { describeGain } from './gains.js';

const below = { queries: 1000, errors: 0, p99Ms: 100, stale: 40 };

it.each([
  [{}, 'gains nothing here'],
  [{ queries: 950, errors: 2, p99Ms: 70, stale: 30 }, 'gains nothing here'],
  [{ queries: 900 }, 'fewer queries'],
  [{ p99Ms: 30, stale: 0 }, 'lower p99, fewer stale answers'],
  [{ queries: 1500, stale: 0 }, 'fewer stale answers; more queries'],
  [{ errors: 50 }, 'gains nothing here; more errors'],
])('says of a rung with %j: %s', (change, words) => {
  expect(describeGain(below, { ...below, ...change })).toBe(words);
});
