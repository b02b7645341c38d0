import fc from 'fast-check';
import { readExactly, writeExactly } from './exact-text.js';

class Guarded {
  constructor() {
    Object.defineProperty(this, 'name', { value: 'own', enumerable: true, writable: true });
  }
  set name(_) {
    throw new Error('Reading a value must not call a setter');
  }
}

const write = (value) => writeExactly(value, (type) => type.name);
const copyOf = (value) => readExactly(write(value), () => Guarded);

it('gives back any data as it was', () => {
  const data = fc.anything({
    key: fc.string().filter((name) => !['__proto__', 'constructor'].includes(name)),
    values: [
      fc.constantFrom('a'.repeat(32), 'b'.repeat(99)),
      fc.double(),
      fc.jsonValue({ maxDepth: 0, stringUnit: 'binary' }),
      fc.constant(undefined),
    ],
    withBigInt: true,
    withDate: true,
    withMap: true,
    withNullPrototype: true,
    withSet: true,
    withSparseArray: true,
    withTypedArray: true,
  });
  // As text, since Jest finds no two invalid dates equal.
  const isKept = fc.property(data, (value) => {
    expect(fc.stringify(copyOf(value))).toBe(fc.stringify(value));
  });
  fc.assert(isKept, { seed: 1, numRuns: 500 });
});

it('does not take data for the lists that stand for other values', () => {
  const value = [[], ['date', 5], ['again', 0], [0, 1], { shapes: [], data: [] }];
  expect(copyOf(value)).toStrictEqual(value);
});

it.each(
  [new Date(5), Buffer.from('a'), /a/, new Set(), new Map(), [], {}, Array(2)].map((one) => [one]),
)('keeps an object that is held twice one object: %p', (object) => {
  const last = {};
  const copy = copyOf([1n, NaN, object, last, object, last]);
  expect(copy[4]).toBe(copy[2]);
  expect(copy[5]).toBe(copy[3]);
  expect(copy[3]).not.toBe(copy[2]);
});

it('keeps a ring through a map and a set', () => {
  const map = new Map();
  map.set(map, new Set([map]));
  const copy = copyOf(map);
  expect(copy.get(copy).has(copy)).toBe(true);
});

it('writes nothing for the holes of a list that is indexed by id', () => {
  const byId = [];
  byId[2 ** 31] = 'last';
  expect(write(byId).length).toBeLessThan(100);
  const copy = copyOf(byId);
  expect([copy.length, Object.entries(copy)]).toEqual([2 ** 31 + 1, Object.entries(byId)]);
});

it('writes a long text once, however many rows hold it', () => {
  const rows = Array.from({ length: 600 }, (_, id) => ({ id, about: `${id % 2}`.repeat(2000) }));
  const value = [...rows, rows[599]];
  expect(write(value).length).toBeLessThan(20_000);
  expect(copyOf(value)).toStrictEqual(value);
});

it.each([
  ['objects', (inner) => ({ inner })],
  ['lists', (inner) => [inner]],
  ['maps', (inner) => new Map([[1, inner]])],
])('reads the deepest %s that it writes', (_, wrap) => {
  const deepest = Array.from({ length: 1000 }).reduce(wrap, null);
  expect(write(copyOf(deepest))).toBe(write(deepest));
  expect(() => write(wrap(deepest))).toThrow('nested 1000 deep');
});

it('keeps an item of a list that is not enumerable', () => {
  const list = Object.defineProperty([1, undefined, 3], 0, { enumerable: false });
  expect(copyOf(list)).toStrictEqual([1, undefined, 3]);
});

it('calls no setter of a class', () => {
  expect(copyOf(new Guarded())).toStrictEqual(new Guarded());
});
