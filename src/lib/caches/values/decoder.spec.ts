import { toContent } from '../../core/copies/copy.js';
import { Memory } from '../../core/copies/memory.js';
import { JSON_CODEC } from './codec.js';
import { Decoder } from './decoder.js';
import { exactCodec } from './exact-codec.js';

const READS = 8;
const memory = new Memory();
afterEach(() => memory.release());

class Shop {
  openedAt = new Date(5);
  logo = Buffer.from('ab');
}
class Item {
  shop = new Shop();
  sizes = [[1], [2, undefined]];
  price = 2n ** 70n;
}
class Guarded {
  constructor() {
    Object.defineProperty(this, 'name', { value: 'own', enumerable: true });
  }
  set name(_) {
    throw new Error('A copy must not call a setter');
  }
}

function decoderOf(codec, maxBytes = 2 ** 20) {
  const decode = jest.fn((body) => codec.decode(body));
  const decoder = new Decoder({ ...codec, decode }, maxBytes, memory);
  const read = (value) => decoder.decode(toContent(codec.encode(value)));
  return {
    read,
    readOften: (value) => Array.from({ length: READS }, () => read(value)),
    parses: () => decode.mock.calls.length,
  };
}

function objectsIn(value, found = new Set()) {
  if (typeof value !== 'object' || value === null || found.has(value)) return found;
  found.add(value);
  for (const field of value instanceof Map ? value.values() : Object.values(value))
    objectsIn(field, found);
  return found;
}

function expectEqualAndApart(copies, value) {
  for (const copy of copies) expect(copy).toStrictEqual(value);
  expect(objectsIn(copies).size - 1).toBe(copies.length * objectsIn(value).size);
}

it.each([
  ['entities', [new Item(), new Item()]],
  ['an object without a prototype', Object.assign(Object.create(null), { list: [{}] })],
  ['a text', 'text'],
])('stops parsing %s, and gives each reader a copy of its own', (_, value) => {
  const { readOften, parses } = decoderOf(exactCodec());
  expectEqualAndApart(readOften(value), value);
  expect(parses()).toBe(3);
});

const shop = new Shop();
const ring = { shop };
ring.next = ring;

it.each([
  ['an object that is held twice', [shop, shop]],
  ['a ring', ring],
  ['a map', { byId: new Map([[1, shop]]) }],
  ['a hidden field', Object.defineProperty({ id: 1 }, 'secret', { value: 2 })],
  ['a field that hides a setter', new Guarded()],
  ['a very deep value', JSON.parse('['.repeat(150) + ']'.repeat(150))],
])('goes on parsing %s, which a copy would change', (_, value) => {
  const { readOften, parses } = decoderOf(exactCodec());
  expectEqualAndApart(readOften(value), value);
  expect(parses()).toBe(READS);
});

it('keeps a field named __proto__ a field', () => {
  const text = '{"__proto__":{"isAdmin":true}}';
  for (const copy of decoderOf(JSON_CODEC).readOften(JSON.parse(text)))
    expect([JSON.stringify(copy), copy.isAdmin]).toEqual([text, undefined]);
});

it('keeps no more than fits, and evicts nothing for a value that never could', () => {
  const { read, readOften, parses } = decoderOf(JSON_CODEC, 10_000);
  const [first, second, huge] = [6000, 6001, 20_000].map((length) => ['x'.repeat(length)]);
  for (const value of [first, second, huge]) readOften(value);
  expect(parses()).toBe(3 + 3 + READS);

  read(second);
  expect(parses()).toBe(3 + 3 + READS);
  read(first);
  expect(parses()).toBe(3 + 3 + READS + 1);
});
