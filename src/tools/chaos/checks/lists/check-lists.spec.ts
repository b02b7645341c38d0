import { checkFreshness } from '../freshness.js';
import { checkLists } from './check-lists.js';

const BOUND_MS = 2000;
const LATE = 2011;
const UNKNOWN = { status: 503, problem: 'commit-unknown', version: undefined, listing: undefined };
const BAGS = { category: 'bags' };

/** Products 1 to 4 are bags at 10, 20, 20 and 40. Product 5 is for the home, at 30. */
const seeded = (id) => ({
  sku: `S-${id}`,
  category: id === 5 ? 'home' : 'bags',
  status: 'active',
  price: `${[10, 20, 20, 40, 30, 25][id - 1]}.00`,
});
const product = (id, version = 1, changes = {}) => {
  return { id: String(id), version, listing: { ...seeded(id), ...changes } };
};
const row = (...args) => ({ kind: 'row', startMs: -9000, endMs: -9000, ...product(...args) });
/** Each request takes 10 ms. Writes go to process 100, and reads to 101. */
const at = (startMs, pid) => ({ pid, startMs, endMs: startMs + 10, status: 200 });
const patch = (id, changes, more = {}) => {
  return {
    kind: 'write',
    action: 'patch',
    ...at(0, 100),
    changes,
    ...product(id, 2, changes),
    ...more,
  };
};
const create = (more = {}) => patch(6, undefined, { action: 'create', version: 1, ...more });
const remove = (id) => ({ kind: 'write', action: 'delete', ...at(0, 100), id: String(id) });
/** An item is a product, or the id of one that has not changed. */
const page = (startMs, list, items, more = {}) => {
  const seen = items.map((item) => (typeof item === 'number' ? product(item) : item));
  return { kind: 'read', ...at(startMs, 101), ids: [], list, seen, next: null, ...more };
};

function claims(writes, read, restores = []) {
  const history = { writes, reads: [read], rows: [1, 2, 3, 4, 5].map((id) => row(id)), restores };
  const found = [...checkFreshness(history, BOUND_MS), ...checkLists(history, BOUND_MS)];
  return found.map(({ claim }) => claim);
}
const lacks = (id) => [expect.stringContaining(`lacked product ${id},`)];
const misplaces = (id) => [expect.stringContaining(`product ${id} out of order`)];

describe.each([
  ['created', create(), BAGS, [1, 2, 3, 4], product(6)],
  ['moved in', patch(5, BAGS), BAGS, [1, 2, 3, 4], product(5, 2, BAGS)],
  [
    'archived',
    patch(2, { status: 'archived' }),
    { status: 'archived' },
    [],
    product(2, 2, { status: 'archived' }),
  ],
  ['given the SKU', patch(2, { sku: 'New' }), { sku: 'nEW' }, [], product(2, 2, { sku: 'New' })],
])('a list without a product that was %s', (_how, write, list, old, joined) => {
  it('is allowed up to the bound, or marked', () => {
    expect(claims([write], page(LATE - 1, list, old))).toEqual([]);
    expect(claims([write], page(9000, list, old, { detail: 'stale' }))).toEqual([]);
    expect(claims([write], page(LATE, list, old))).toEqual(lacks(joined.id));
    expect(claims([write], page(LATE, list, [...old, joined]))).toEqual([]);
  });

  it('is not allowed to a strong read, or on the instance that wrote', () => {
    expect(claims([write], page(10, list, old, { isStrong: true }))).toEqual([]);
    expect(claims([write], page(11, list, old, { isStrong: true }))).toEqual(lacks(joined.id));
    expect(claims([write], page(11, list, old, { pid: 100 }))).toEqual(lacks(joined.id));
  });

  it('is allowed if nobody knows whether the write happened', () => {
    expect(claims([{ ...write, ...UNKNOWN }], page(9000, list, old))).toEqual([]);
    expect(claims([{ ...write, ...UNKNOWN }], page(9000, list, [...old, joined]))).toEqual([]);
  });
});

describe.each([
  ['deleted', remove(2)],
  ['moved out', patch(2, { category: 'home' })],
])('a product that was %s', (_how, write) => {
  it('may be on the page up to the bound, and no longer', () => {
    expect(claims([write], page(LATE - 1, BAGS, [1, 2, 3, 4]))).toEqual([]);
    expect(claims([write], page(LATE, BAGS, [1, 2, 3, 4]))).toEqual([
      expect.stringContaining('Version 1 of product 2 was served unmarked'),
    ]);
  });

  it('may be left out only once the write has been sent', () => {
    expect(claims([write], page(-10, BAGS, [1, 3, 4]))).toEqual(lacks(2));
    expect(claims([write], page(-9, BAGS, [1, 3, 4]))).toEqual([]);
    expect(claims([{ ...write, ...UNKNOWN }], page(9000, BAGS, [1, 3, 4]))).toEqual([]);
    const refused = { ...write, ...UNKNOWN, problem: 'database-unavailable' };
    expect(claims([refused], page(9000, BAGS, [1, 3, 4]))).toEqual(lacks(2));
  });
});

it('does not ask an instance to know of a move because it renamed the product afterwards', () => {
  const rename = patch(5, undefined, { ...at(20, 101), ...product(5, 3, BAGS) });
  expect(claims([patch(5, BAGS), rename], page(50, BAGS, [1, 2, 3, 4]))).toEqual([]);
});

it('finds a duplicate and a stranger, even on a marked page', () => {
  expect(claims([], page(0, BAGS, [1, 1, 5], { detail: 'stale' }))).toEqual([
    'A page held product 1 twice.',
    'A page held product 5, which does not meet its filter.',
    'A page held product 1 out of order, or outside its range.',
  ]);
});

it('holds a page by id to the range from after to next', () => {
  const range = (items) => claims([], page(0, { ...BAGS, after: '1' }, items, { next: '3' }));
  expect(range([2, 3])).toEqual([]);
  expect(range([3])).toEqual(lacks(2));
  expect(range([2])).toEqual(lacks(3));
  expect(range([1, 2, 3])).toEqual(misplaces(1));
  expect(range([2, 3, 4])).toEqual(misplaces(4));
  expect(range([3, 2])).toEqual(misplaces(2));
});

describe('a page by price', () => {
  const [UP, DOWN] = [{ sort: 'price' }, { sort: '-price' }];

  it('breaks ties by id, in the direction of the sort', () => {
    expect(claims([], page(0, UP, [1, 2, 3, 5, 4]))).toEqual([]);
    expect(claims([], page(0, UP, [1, 3, 2, 5, 4]))).toEqual(misplaces(2));
    expect(claims([], page(0, DOWN, [4, 5, 3, 2, 1]))).toEqual([]);
    expect(claims([], page(0, DOWN, [4, 5, 2, 3, 1]))).toEqual(misplaces(3));
  });

  const [write, cheap] = [patch(4, { price: '5.00' }), product(4, 2, { price: '5.00' })];

  it('never shows a new price in the old place, even if it is marked', () => {
    expect(claims([write], page(5, UP, [cheap, 1, 2, 3, 5]))).toEqual([]);
    expect(claims([write], page(5, UP, [1, 2, 3, 5, cheap]))).toEqual(misplaces(4));
    expect(claims([write], page(5, UP, [1, cheap], { detail: 'stale' }))).toEqual(misplaces(4));
  });

  it('may lack a product that was repriced into its range up to the bound, and no longer', () => {
    expect(claims([write], page(LATE - 1, UP, [1, 2], { next: '20.00_2' }))).toEqual([]);
    expect(claims([write], page(LATE, UP, [1, 2], { next: '20.00_2' }))).toEqual(lacks(4));
  });

  it('is held to the range from after to next', () => {
    const range = (items) =>
      claims([], page(0, { ...UP, after: '20.00_2' }, items, { next: '30.00_5' }));
    expect(range([3, 5])).toEqual([]);
    expect(range([5])).toEqual(lacks(3));
    expect(range([3])).toEqual(lacks(5));
    expect(range([2, 3, 5])).toEqual(misplaces(2));
    expect(range([3, 5, 4])).toEqual(misplaces(4));
  });
});

it('wants a product back on its page after a restore has undone its move', () => {
  const [moved, back] = [{ category: 'home' }, product(2, 1_000_000)];
  const tables = { before: [row(2, 2, moved)], after: [row(2, 1_000_000)] };
  const restores = [{ kind: 'restore', startMs: 5000, endMs: 5100, ...tables }];
  const after = (startMs, items) => claims([patch(2, moved)], page(startMs, BAGS, items), restores);

  expect(after(7100, [1, 3, 4])).toEqual([]);
  expect(after(7101, [1, 3, 4])).toEqual(lacks(2));
  expect(after(7101, [1, back, 3, 4])).toEqual([]);
});
