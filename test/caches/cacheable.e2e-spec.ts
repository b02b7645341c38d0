import { AsyncLocalStorage } from 'node:async_hooks';
import { Controller, Get, Inject, Injectable, Param } from '@nestjs/common';
import { instanceToPlain } from 'class-transformer';
import { DataSource } from 'typeorm';
import { Cacheable, CacheRegistry, watch } from '../../src/lib/index.js';
import { Book, bookStores, startBooksApp } from '../support/books-app.js';
import { stopApps } from '../support/host-app.js';

const books = watch(Book, { by: ['genre'] });
const timeoutMs = 20_000;
const context = new AsyncLocalStorage();
class Money {
  cents = 5;
  toString() {
    return `${this.cents} cents`;
  }
}

@Injectable()
class Library {
  runs = 0;

  constructor(@Inject(DataSource) private readonly dataSource) {}

  @Cacheable({
    dependsOn: ([genre]) => [books.where({ genre })],
    consistency: 'bounded',
    timeoutMs,
  })
  async byGenre(genre) {
    this.runs++;
    const manager = context.getStore()?.manager ?? this.dataSource.manager;
    return manager.find(Book, { where: { genre }, order: { id: 'ASC' } });
  }

  @Cacheable({ dependsOn: () => [], timeoutMs })
  async echo(...args) {
    this.runs++;
    return context.getStore()?.answer ?? args;
  }

  @Cacheable({ dependsOn: () => [], key: (name) => name, classes: [Money], timeoutMs })
  async named(_name, make) {
    this.runs++;
    return make();
  }

  @Cacheable({ dependsOn: () => [], timeoutMs })
  async count(genre) {
    return (await this.byGenre(genre)).length;
  }
}

let stores;
beforeEach(async () => (stores = await bookStores([books])));
afterEach(stopApps);

async function start({ providers = [], ...options } = {}) {
  const app = await startBooksApp(stores, [books], {
    providers: [Library, ...providers],
    harmlessContexts: [context],
    ...options,
  });
  return { ...app, library: app.app.get(Library) };
}

it('runs a method once for a crowd and for the fleet, and again when its rows change', async () => {
  const [first, second] = [await start(), await start()];
  const lists = await Promise.all(Array.from({ length: 50 }, () => first.library.byGenre('crime')));
  await second.library.byGenre('crime');
  expect([lists[49].length, first.library.runs, second.library.runs]).toEqual([2, 1, 0]);

  await stores.database.query("DELETE FROM books WHERE genre_name = 'poetry'");
  expect(await second.caches.strongly(() => second.library.count('crime'))).toBe(2);
  expect(second.library.runs).toBe(0);
  await stores.database.query('DELETE FROM books WHERE id = 1');
  expect(await second.caches.strongly(() => second.library.count('crime'))).toBe(1);
});

it('gives back entities, so that their hidden fields stay hidden', async () => {
  const [first, second] = [await start(), await start()];
  await first.library.byGenre('poetry');

  const [book] = await second.library.byGenre('poetry');

  expect([book instanceof Book, book.addedAt.getFullYear(), second.library.runs]).toEqual([
    true,
    2020,
    0,
  ]);
  expect(instanceToPlain(book)).not.toHaveProperty('secret');
});

it('gives back on a hit what it gave on a miss', async () => {
  const { library } = await start();
  const values = [
    null,
    undefined,
    0,
    '',
    [undefined],
    2n ** 70n,
    new Date(5),
    new Map([[1, new Set([2])]]),
    Buffer.from('ab'),
    new Money(),
  ];

  for (const [index, value] of values.entries()) {
    await library.named(index, () => value);
    expect(await library.named(index, () => 'a second run')).toStrictEqual(value);
  }
});

it("gives each caller a value that it may change without changing anybody else's", async () => {
  const { library } = await start();
  const expected = await library.byGenre('crime');

  for (let call = 0; call < 6; call++) {
    const list = await library.byGenre('crime');
    expect(list).toStrictEqual(expected);
    list[0].addedAt.setFullYear(1999);
    list[0].id = -1;
    list.pop();
  }

  expect(library.runs).toBe(1);
});

it('tells calls apart by any plain argument, and by the fields of a DTO', async () => {
  class Query {
    constructor(readonly page) {}
  }
  const { library } = await start();
  const calls = [
    [],
    [undefined],
    [null],
    [1],
    ['1'],
    [1n],
    [0],
    [-0],
    [NaN],
    [Infinity],
    [1, 2],
    [[1, 2]],
    [{ a: 1 }],
    [new Date(1)],
    [new Query(1)],
    [new Query(2)],
    ['x'.repeat(999)],
    ['x'.repeat(998)],
  ];

  for (const [index, args] of calls.entries())
    await context.run({ answer: index }, () => library.echo('again', ...args));

  for (const [index, args] of calls.entries())
    expect(await library.echo('again', ...args)).toBe(index);
});

it.each([
  [
    'an argument with methods',
    (library) => library.echo(new Money()),
    /an argument is not plain data/,
  ],
  [
    'a key of a class that extends Array',
    (library) => library.named(class AnyOf extends Array {}.of(1, 2), () => 'any'),
    /an argument is not plain data/,
  ],
  [
    'a key with a hidden field',
    (library) => library.named(Object.defineProperty([1], 'all', { value: true }), () => 'all'),
    /an argument is not plain data/,
  ],
  [
    'an array with a total',
    (library) => library.named('a', () => Object.assign([1], { total: 9 })),
    /property "total"/,
  ],
])('calls the method each time, with one log line, for %s', async (_, call, message) => {
  const { library, warnings } = await start();

  for (let count = 0; count < 3; count++) await call(library);

  expect([library.runs, warnings]).toEqual([3, [expect.stringMatching(message)]]);
});

it("passes on the method's own error, and caches nothing of it", async () => {
  const { library } = await start();
  const error = new RangeError('mine');

  await expect(library.named('a', () => Promise.reject(error))).rejects.toBe(error);
  expect(await library.named('a', () => 'fine')).toBe('fine');
});

it('answers each call by its arguments as they were, and stores nothing if they change', async () => {
  const { library, warnings } = await start();
  const query = {};
  const calls = ['crime', 'poetry'].map((genre) => library.echo(Object.assign(query, { genre })));

  expect(await Promise.all(calls)).toEqual([[{ genre: 'crime' }], [{ genre: 'poetry' }]]);
  expect(await library.echo({ genre: 'crime' })).toEqual([{ genre: 'crime' }]);
  for (let count = 0; count < 2; count++) {
    const ids = [1, 2];
    expect(await library.named(ids, () => ids.splice(0).length + count)).toBe(2 + count);
  }
  expect(warnings).toContainEqual(expect.stringMatching(/its arguments were changed/));
});

it('lets a method call itself to any depth', async () => {
  const { library } = await start();
  const depthOf = (n) => library.named(n, async () => (n === 0 ? 0 : 1 + (await depthOf(n - 1))));

  expect(await depthOf(50)).toBe(50);
});

it('stops the boot if two providers would share one cache', async () => {
  class Region {}
  const imports = [1, 2].map(() => ({
    module: Region,
    providers: [Library, { provide: DataSource, useValue: {} }],
  }));

  await expect(start({ imports })).rejects.toThrow(
    /two providers would share its cache "Region.Library/,
  );
});

describe('with a tenant in async context', () => {
  const ask = (library) =>
    Promise.all(
      ['red', 'blue', 'red', 'blue'].map((answer) =>
        context.run({ answer }, () => library.echo(1)),
      ),
    );

  it('keeps an answer for each tenant', async () => {
    const { library } = await start({ tenant: () => context.getStore()?.answer });

    expect([await ask(library), library.runs]).toEqual([['red', 'blue', 'red', 'blue'], 2]);
  });

  it('caches nothing if the method reads such a context and the app names no tenant', async () => {
    const { library, warnings } = await start({ harmlessContexts: [] });

    expect(await ask(library)).toEqual(['red', 'blue', 'red', 'blue']);
    expect(warnings).toEqual([expect.stringMatching(/tenant/)]);
  });
});

describe("inside the caller's transaction", () => {
  const emptyAndRead = (library) => async (manager) => {
    await manager.query('DELETE FROM books');
    throw await context.run({ manager }, () => library.byGenre('crime'));
  };

  it('stores nothing that it read there', async () => {
    const { library, dataSource } = await start();

    await expect(dataSource.transaction(emptyAndRead(library))).rejects.toEqual([]);
    expect(await library.byGenre('crime')).toHaveLength(2);
  });

  it('reads what the transaction wrote, if Breakwater can see that there is one', async () => {
    const { library, dataSource, transactions } = await start({
      inTransaction: () => context.getStore()?.manager?.mine,
    });
    await library.byGenre('crime');
    const mine = (manager) => emptyAndRead(library)(Object.assign(manager, { mine: true }));

    await expect(transactions.run(({ manager }) => emptyAndRead(library)(manager))).rejects.toEqual(
      [],
    );
    await expect(dataSource.transaction(mine)).rejects.toEqual([]);
  });
});

it('leaves a route a route, above or below its other decorators', async () => {
  let runs = 0;
  @Controller()
  class Routes {
    @Cacheable({ dependsOn: () => [], timeoutMs })
    @Get('above/:id')
    async above(@Param('id') id) {
      return { id, run: ++runs };
    }

    @Get('below/:id')
    @Cacheable({ dependsOn: () => [], timeoutMs })
    async below(@Param('id') id) {
      return { id, run: ++runs };
    }
  }
  const { http, app } = await start({ controllers: [Routes] });

  const bodies = [];
  for (const path of ['above/1', 'above/1', 'below/1', 'below/1', 'below/2'])
    bodies.push((await http.get(`/${path}`)).json().run);

  expect(bodies).toEqual([1, 1, 2, 2, 3]);
  expect(app.get(CacheRegistry).find('HostModule.Routes.above')).toBeDefined();
});

it('caches a one-off value by its name and key', async () => {
  const { caches, dataSource } = await start();
  let runs = 0;
  const count = (genre) =>
    caches.getOrLoad(
      { name: 'count', key: { genre }, dependsOn: () => [books.where({ genre })], timeoutMs },
      () => {
        runs++;
        return dataSource.manager.countBy(Book, { genre });
      },
    );

  expect([await count('crime'), await count('poetry'), await count('crime'), runs]).toEqual([
    2, 1, 2, 2,
  ]);
  await dataSource.manager.delete(Book, 1);
  expect([await count('crime'), await count('poetry'), runs]).toEqual([1, 1, 3]);
});

it('gives each place that calls getOrLoad its own values, although they use one name', async () => {
  const { caches } = await start();
  const oneOff = { name: 'user', key: 1, dependsOn: () => [], timeoutMs };

  expect(await caches.getOrLoad(oneOff, async () => 'with the password')).toBe('with the password');
  expect(await caches.getOrLoad(oneOff, async () => 'without it')).toBe('without it');
});
