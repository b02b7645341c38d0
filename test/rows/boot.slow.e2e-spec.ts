import { randomBytes } from 'node:crypto';
import { Injectable, Scope } from '@nestjs/common';
import {
  BinlogModule,
  BreakwaterModule,
  Cacheable,
  defineCache,
  installTriggers,
  keys,
  watch,
} from '../../src/lib/index.js';
import {
  Book,
  bookCache,
  bookStores,
  BY_GENRE,
  connectToBooks,
  listOf,
  startBooksApp,
} from '../support/books-app.js';
import { stopApps } from '../support/host-app.js';

const books = watch(Book, { by: ['genre'] });
const spec = { name: 'book', key: keys.integer, loadOne: async () => 1, dependsOn: () => [] };
let stores;

beforeEach(async () => (stores = await bookStores([books])));
afterEach(stopApps);

/** An account with these rights on the test's database. */
async function accountWith(rights) {
  const url = new URL(stores.database.url);
  url.username = `app_${randomBytes(4).toString('hex')}`;
  await stores.database.query(`CREATE USER ${url.username}@'127.0.0.1'`);
  await stores.database.query(
    `GRANT ${rights} ON ${stores.database.name}.* TO ${url.username}@'127.0.0.1'`,
  );
  return url.href;
}

describe('the boot stops, and names the fix,', () => {
  it.each([
    ['an unknown column', [watch(Book, { by: ['colour'] })], /"colour" is not a column of books/],
    ['a class that is no entity', [watch(Date)], /Date, which is not an entity/],
    [
      'two ways to record one table',
      [books, watch(Book, { recordedBy: 'app' })],
      /books differ in recordedBy/,
    ],
    [
      'an unknown cache',
      [watch(Book, { recordedBy: 'app', caches: ['lost'] })],
      /no cache "lost" for watch\(books\)/,
    ],
    [
      'an unknown provider',
      [defineCache({ ...spec, inject: ['LOST'] })],
      /"book" injects LOST, which no module provides/,
    ],
    ['an unknown option', [defineCache({ ...spec, ttl: 5 })], /there is no option ttl/],
    ['two caches of one name', [defineCache(spec), defineCache(spec)], /"book" is declared twice/],
    ['something else in the list', [Book], /Item 0 .* neither watch\(\) nor defineCache\(\)/],
  ])('for %s', async (_, declarations, message) => {
    await expect(async () => startBooksApp(stores, declarations)).rejects.toThrow(message);
  });

  it('for a request-scoped provider in a loader, or with a decorated method', async () => {
    @Injectable({ scope: Scope.REQUEST })
    class Scoped {}
    @Injectable({ scope: Scope.REQUEST })
    class Decorated {
      @Cacheable({ dependsOn: () => [] })
      async find() {}
    }

    await expect(
      startBooksApp(stores, [defineCache({ ...spec, inject: [Scoped] })], { providers: [Scoped] }),
    ).rejects.toThrow(/"book" injects Scoped, which is request-scoped/);
    await expect(startBooksApp(stores, [], { providers: [Decorated] })).rejects.toThrow(
      /Decorated.find has @Cacheable\(\), but .* request-scoped/,
    );
  });
});

describe('the boot goes on, and names the fix for a table that is not cached,', () => {
  const saying = (message) => [expect.stringMatching(message)];

  it.each([
    [
      'a table without triggers',
      watch('reviews'),
      /reviews is not cached. No triggers record.*breakwater triggers/,
    ],
    ['an unknown table', watch('nothing'), /no table nothing/],
    ['an unknown column', watch('books', { by: ['colour'] }), /"colour" is not a column/],
  ])('for %s', async (_, declared, message) => {
    expect((await startBooksApp(stores, [declared])).warnings).toEqual(saying(message));
  });

  it('for a cascade that was added after the triggers', async () => {
    await stores.database.query('CREATE TABLE stocks (id INT PRIMARY KEY) SELECT 1 AS id');
    await stores.database.query(
      'ALTER TABLE books ADD FOREIGN KEY (stock) REFERENCES stocks (id) ON DELETE CASCADE',
    );

    expect((await startBooksApp(stores, [books])).warnings).toEqual(
      saying(/cascades from stocks to books, and no trigger records that/),
    );
  });

  it('for an account that may not see the triggers', async () => {
    const url = await accountWith('SELECT, INSERT, UPDATE, DELETE');

    expect((await startBooksApp(stores, [books], { url })).warnings).toEqual(
      saying(/grant it TRIGGER on books, shelves/),
    );
  });
});

it('names the setting for an account that may not create triggers while the binlog is on', async () => {
  const dataSource = await connectToBooks(await accountWith('ALL'));

  await expect(installTriggers(dataSource, [watch('reviews')])).rejects.toThrow(
    /log_bin_trust_function_creators = 1/,
  );
});

it.each([
  [{ key: undefined }, /needs a key/],
  [{ load: async () => [] }, /needs one loader/],
  [{ dependsOn: undefined, loadOne: undefined, load: async () => [] }, /needs dependsOn/],
  [{ inject: [undefined] }, /import each other/],
  [{ key: keys.text, listKeys: async () => [] }, /cannot have listKeys with a text key/],
])('refuses a definition with %p', (mistake, message) => {
  expect(() => defineCache({ ...spec, ...mistake })).toThrow(message);
});

describe('the boot warns', () => {
  it('of nothing when all is well', async () => {
    expect((await startBooksApp(stores, [books])).warnings).toEqual([]);
  });

  it("of a language's own collation, and a condition on that column then means every row", async () => {
    await stores.database.query(
      'ALTER TABLE books MODIFY genre_name VARCHAR(300) COLLATE utf8mb4_roman_ci',
    );
    const byGenre = listOf('by-genre', BY_GENRE, (genre) => [books.where({ genre })]);
    const app = await startBooksApp(stores, [books, byGenre]);
    await app.warm(byGenre, 'crjme');

    await stores.database.query('DELETE FROM books WHERE id = 3');

    expect(await app.ask(byGenre, 'crjme')).toEqual([[1], 'miss']);
    expect(app.warnings).toContainEqual(
      expect.stringMatching(/books.genre_name is of type varchar \(utf8mb4_roman_ci\)/),
    );
  });

  it('of a cascade that neither the app nor the binlog can see', async () => {
    const imports = [
      BreakwaterModule.forFeature([bookCache]),
      BinlogModule.forRoot({ tables: [{ table: 'books', cache: 'book' }], mode: 'off' }),
    ];
    const { warnings } = await startBooksApp(stores, [watch('reviews', { recordedBy: 'app' })], {
      imports,
    });

    expect(warnings.toSorted((a, b) => a.localeCompare(b))).toEqual([
      expect.stringMatching(/cascades from books to reviews/),
      expect.stringMatching(/cascades from shelves to books, and the binlog/),
    ]);
  });
});
