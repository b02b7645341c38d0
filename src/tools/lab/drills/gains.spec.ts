import { describeGain } from './gains.js';

const below = { queries: 1000, errors: 0, p99Ms: 100, stale: 40 };
const EVERY_EFFECT = ['fewer queries', 'more queries', 'fewer stale answers', 'more stale answers'];

it.each([
  [{}, 'no clear change here'],
  [{ queries: 950, stale: 30 }, 'no clear change here'],
  [{ queries: 900 }, 'fewer queries'],
  [{ queries: 1500, stale: 0 }, 'more queries, fewer stale answers'],
])('says of a rung with %j: %s', (change, words) => {
  expect(describeGain(below, { ...below, ...change }, EVERY_EFFECT)).toBe(words);
});

it.each([{ errors: 50 }, { p99Ms: 900 }, { p99Ms: 10 }, { stale: 0 }, { queries: 1500 }])(
  'does not put %j down to a defence that can only save queries',
  (noise) => {
    expect(describeGain(below, { ...below, ...noise }, ['fewer queries'])).toBe(
      'no clear change here',
    );
  },
);
