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
    stringUnit: 'binary',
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

it.each([new Date(5), Buffer.from('a'), /a/, new Set(), new Map(), [], {}, new Array(2)].map((one) => [one]))(
  'keeps an object that is held twice one object: %p',
  (object) => {
    const last = {};
    const copy = copyOf([1n, NaN, object, last, object, last]);
    expect(copy[4]).toBe(copy[2]);
    expect(copy[5]).toBe(copy[3]);
    expect(copy[3]).not.toBe(copy[2]);
  },
);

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

it('calls no setter of a class', () => {
  expect(copyOf(new Guarded())).toStrictEqual(new Guarded());
});
