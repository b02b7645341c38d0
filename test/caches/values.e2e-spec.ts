import { inspect } from 'node:util';
import { Injectable } from '@nestjs/common';
import { Exclude, instanceToPlain } from 'class-transformer';
import Decimal from 'decimal.js';
import { AfterLoad, Column, Entity, ManyToOne, PrimaryColumn } from 'typeorm';
import { Cacheable, defineCache, keys } from '../../src/lib/index.js';
import { Book, bookStores, Shelf, startBooksApp } from '../support/books-app.js';
import { stopApps } from '../support/host-app.js';

@Entity('books')
class Stock {
  @PrimaryColumn('int') id;
  @Column('int') stock;
  label;
  get isSoldOut() {
    return this.stock === 0;
  }
  @AfterLoad() addLabel() {
    this.label = `${this.stock} left`;
  }
}

@Entity('reviews')
class Review {
  @PrimaryColumn('int') id;
  @ManyToOne(() => Book, { lazy: true }) book;
}

class Tree {
  static #made = 0;
  colour = '#fff';
  children = [];
  serial;
  constructor(readonly parent?) {
    this.serial = Tree.#made++;
    parent?.children.push(this);
  }
}
class Purse {
  #cents = 5;
  get cents() {
    return this.#cents;
  }
}
class Registry extends Map {}
class Status {
  static ACTIVE = new Status();
}
const namesakes = [1, 2].map(() => class Row {});
const Coarse = Decimal.clone({ precision: 3 });

let nextValue;
@Injectable()
class Source {
  runs = 0;

  @Cacheable({
    dependsOn: () => [],
    classes: [Tree, Purse, Registry, Coarse, ...namesakes],
    timeoutMs: 20_000,
  })
  async listed(..._key) {
    this.runs++;
    return nextValue();
  }

  @Cacheable({ dependsOn: () => [], timeoutMs: 20_000 })
  async bare(..._key) {
    this.runs++;
    return nextValue();
  }
}

const asJson = defineCache({
  name: 'as-json',
  key: keys.integer,
  loadOne: async () => nextValue(),
  dependsOn: () => [],
  timeoutMs: 20_000,
});

let stores, first, second, warnings;
let key = 0;
beforeAll(async () => {
  stores = await bookStores([]);
  const start = async () => {
    const entities = [Shelf, Book, Stock, Review];
    const app = await startBooksApp(stores, [asJson], { providers: [Source], entities });
    return { ...app, source: app.app.get(Source) };
  };
  [first, second] = [await start(), await start()];
  ({ warnings } = first);
});
afterAll(stopApps);
beforeEach(() => {
  key++;
  first.source.runs = second.source.runs = warnings.length = 0;
});

/** The value as another instance reads it from Redis. */
async function hitOf(make, method = 'listed') {
  nextValue = make;
  await first.source[method](key);
  const hit = await second.source[method](key);
  expect([first.source.runs, second.source.runs, warnings]).toEqual([1, 0, []]);
  return hit;
}

describe('a view of a buffer that holds other data', () => {
  const SECRET = 'passwordpassword';
  const poolAround = (own) => new TextEncoder().encode(SECRET + own + SECRET).buffer;
  const VIEWS = {
    Uint8Array: (pool) => new Uint8Array(pool, 16, 8),
    Float64Array: (pool) => new Float64Array(pool, 16, 1),
    DataView: (pool) => new DataView(pool, 16, 8),
    Buffer: (pool) => Buffer.from(pool, 16, 8),
  };

  it.each(Object.entries(VIEWS))('leaves with only its own bytes: %s', async (name, viewOf) => {
    const view = viewOf(poolAround('12345678'));
    nextValue = () => ({ view });
    await first.source.bare(key, view);
    // The same bytes in another pool are the same key.
    const hit = await second.source.bare(key, viewOf(poolAround('12345678').slice(0, 24)));

    const { buffer, byteOffset, byteLength } = hit.view;
    expect([second.source.runs, hit.view.constructor.name]).toEqual([0, name]);
    expect(Buffer.from(buffer, byteOffset, byteLength).toString()).toBe('12345678');
    const names = await stores.redis.call('KEYS', '*:entry:*');
    const entries = await stores.redis.call('MGET', ...names);
    expect([...names, ...entries].join()).not.toContain(btoa(SECRET.slice(0, 6)));
  });
});

describe('a decimal', () => {
  it('keeps its class, and the settings of that class', async () => {
    const { price } = await hitOf(() => ({ price: new Coarse('10') }));

    expect([price.constructor, String(price.div(3))]).toEqual([Coarse, '3.33']);
  });

  it('needs no option, since an instance learns the class from its own first call', async () => {
    nextValue = () => [new Decimal('10'), new Coarse('10')];
    await first.source.bare(key);

    for (let count = 0; count < 3; count++) {
      const thirds = (await second.source.bare(key)).map((one) => String(one.div(3)));
      expect(thirds).toEqual(['3.3333333333333333333', '3.33']);
    }
    expect([first.source.runs, second.source.runs, warnings]).toEqual([1, 1, []]);
  });

  it('may be an argument', async () => {
    nextValue = () => first.source.runs;
    const answers = [];
    for (const text of ['1.5', '15', '1.5'])
      answers.push(await first.source.bare(key, new Decimal(text)));

    expect(answers).toEqual([1, 2, 1]);
  });
});

describe('a hit has', () => {
  it("an entity's getters, and what @AfterLoad has set", async () => {
    const hit = await hitOf(() => first.dataSource.manager.findOneBy(Stock, { id: 1 }), 'bare');

    expect([hit.label, hit.isSoldOut]).toEqual(['1 left', false]);
  });

  it("an object's own getters, and its hidden fields, still hidden", async () => {
    const hit = await hitOf(() =>
      Object.defineProperties(
        {},
        { a: { get: () => 1, enumerable: true }, b: { get: () => 2 }, c: { value: 3 } },
      ),
    );

    expect([hit.a, hit.b, hit.c, JSON.stringify(hit)]).toEqual([1, 2, 3, '{"a":1}']);
  });

  it('the fields that a Proxy computes, as those of a Prisma extension do', async () => {
    const row = { name: 'Ann', label: undefined, [inspect.custom]: () => 'a row' };
    const get = (target, name) => (name === 'label' ? `${target.name}!` : target[name]);

    expect(await hitOf(() => new Proxy(row, { get }))).toEqual({ name: 'Ann', label: 'Ann!' });
  });

  it('the cycles between instances', async () => {
    const hit = await hitOf(() => new Tree(new Tree()));

    expect([hit.parent instanceof Tree, hit.parent.children[0] === hit]).toEqual([true, true]);
  });

  it('the right one of two classes with one name', async () => {
    const hit = await hitOf(() => namesakes.map((Row) => new Row()));

    expect(hit.map((row) => row.constructor)).toEqual(namesakes);
  });

  it('a class that nobody has listed, though an entity has its name', async () => {
    const Own = class Stock {};
    nextValue = () => new Own();
    await first.source.bare(key);

    for (let count = 0; count < 3; count++)
      expect((await second.source.bare(key)).constructor).toBe(Own);
    expect([first.source.runs, second.source.runs, warnings]).toEqual([1, 1, []]);
  });
});

it('does not give an entry a class with the same code, but other hidden fields', async () => {
  const [Open, Guarded] = [1, 2].map(() => class Account {});
  Exclude()(Guarded.prototype, 'password');
  nextValue = () => new Open();
  await second.source.bare(key, 'open');
  nextValue = () => new Guarded();
  await first.source.bare(key);

  expect((await second.source.bare(key)).constructor).toBe(Guarded);
});

it('asks for `classes` if it cannot tell two classes apart', async () => {
  nextValue = () => namesakes.map((Row) => new Row());

  for (let count = 0; count < 2; count++)
    expect((await first.source.bare(key)).map((row) => row.constructor)).toEqual(namesakes);
  expect([first.source.runs, warnings]).toEqual([2, [expect.stringMatching(/Row.*`classes`/)]]);
});

it('serves an entity with a lazy relation uncached, so that the relation loads', async () => {
  nextValue = () => first.dataSource.manager.findOneBy(Review, { id: 2 });

  for (let count = 0; count < 2; count++)
    expect((await (await first.source.bare(key)).book).genre).toBe('poetry');
  expect(warnings).toEqual([expect.stringMatching(/lazy or tracked property "book"/)]);
});

it.each([
  ['#private fields', new Purse(), /a Purse with #private/],
  ['a tie to a session', Object.defineProperty({}, '__helper', { value: {} }), /"__helper"/],
  ['a symbol as a key', Object.assign(new Tree(), { [Symbol('tag')]: 1 }), /Symbol\(tag\)/],
  ['a member of an enum class', Status.ACTIVE, /a Status, a class with constants/],
  ['a method of its own', { save() {} }, /a function in "save"/],
  ['a subclass of Map', new Registry([[1, 2]]), /a Registry, which extends/],
  ['a Date with a property', Object.assign(new Date(), { zone: 'UTC' }), /property "zone"/],
  ['a hidden property on an array', Object.defineProperty([], 'meta', { value: 1 }), /"meta"/],
  ['a Proxy with a default', new Proxy({}, { get: () => 0 }), /a Proxy/],
])('returns a value with %s as it is, and does not advise `classes`', async (_, value, cause) => {
  nextValue = () => ({ value });

  for (let count = 0; count < 2; count++)
    expect((await first.source.listed(key)).value === value).toBe(true);
  expect([first.source.runs, warnings]).toEqual([2, [expect.stringMatching(cause)]]);
  expect(warnings[0]).not.toContain('`classes`');
});

it('tells calls apart by a hidden field of an argument', async () => {
  nextValue = () => first.source.runs;
  const call = (value) => first.source.bare(key, Object.defineProperty({}, 'tenant', { value }));

  expect([await call('a'), await call('b'), await call('a')]).toEqual([1, 2, 1]);
});

it.each([
  ['a getter', () => new Stock(), /"isSoldOut" of Stock/],
  ['#private fields', () => new Purse(), /#private fields of Purse/],
  ['a lazy relation', () => first.dataSource.manager.findOneBy(Review, { id: 2 }), /"book"/],
  ['a hidden field', () => Object.defineProperty({ id: 1 }, 'hash', { value: 'x' }), /"hash"/],
])('a defined cache leaves out %s on a miss as on a hit, and says so', async (_, make, field) => {
  nextValue = make;

  const [miss] = await first.caches.getMany(asJson, [key, key + 1000]);
  const hit = await second.caches.read(asJson, key);

  expect(warnings).toEqual([expect.stringMatching(field)]);
  expect([hit.source, Reflect.ownKeys(hit.value)]).toEqual(['redis', Reflect.ownKeys(miss)]);
  expect(miss).toStrictEqual(hit.value);
});

it("a defined cache gives an entity with hidden fields as it is, for the app's serialiser", async () => {
  nextValue = () => first.dataSource.manager.findOneBy(Book, { id: 1 });

  for (const { caches } of [first, second]) {
    expect(instanceToPlain(await caches.get(asJson, key))).not.toHaveProperty('secret');
  }
  expect(warnings).toContainEqual(expect.stringMatching(/@Exclude\(\) of Book.*instanceToPlain/));
});
