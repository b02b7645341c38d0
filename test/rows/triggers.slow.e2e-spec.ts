import { installTriggers, watch } from '../../src/lib/index.js';
import {
  Book,
  bookStores,
  BY_GENRE,
  describeOnBothServers,
  listOf,
  startBooksApp,
} from '../support/books-app.js';
import { stopApps } from '../support/host-app.js';
import { otherClient } from '../support/host-database.js';
import { eventually } from '../support/index.js';

const books = watch(Book, { by: ['id', 'genre', 'shelf'], exactCascades: true });
const genres = watch(Book, { by: ['genre'], onlyWhenChanged: ['id'] });
const reviews = watch('reviews', { by: ['bookId'] });

const byGenre = listOf('by-genre', BY_GENRE, (genre) => [books.where({ genre })]);
const idsByGenre = listOf('ids', BY_GENRE, (genre) => [genres.where({ genre })]);
const allIds = listOf('all-ids', 'SELECT id FROM books WHERE ? <> "" ORDER BY id', () => [
  genres.all(),
]);
const inStock = listOf('in-stock', 'SELECT id FROM books WHERE stock >= ? ORDER BY id', () => [
  books.all(),
]);
const byShelf = listOf('by-shelf', 'SELECT id FROM books WHERE shelfId = ?', (shelf) => [
  books.where({ shelf }),
]);
const ofBook = listOf('reviews', 'SELECT id FROM reviews WHERE bookId = ?', (bookId) => [
  reviews.where({ bookId }),
]);
const ALL = [books, genres, reviews, byGenre, idsByGenre, allIds, inStock, byShelf, ofBook];

describeOnBothServers('triggers', (freshDatabase) => {
  let stores, app, sql;
  const outbox = (client) => client('SELECT tags FROM breakwater_outbox');

  beforeEach(async () => {
    stores = await bookStores(ALL, await freshDatabase());
    app = await startBooksApp(stores, ALL);
    sql = await otherClient(stores.database.url);
    await app.warm(byGenre, 'crime', 'poetry', 'travel');
  });
  afterEach(stopApps);

  it.each([
    ["INSERT INTO books (id, genre_name) VALUES (4, 'CRÍME')", [1, 3, 4], []],
    ["UPDATE books SET genre_name = 'travel' WHERE id = 1", [3], [1]],
    ['DELETE FROM books WHERE id = 3', [1], []],
    ["REPLACE INTO books (id, genre_name) VALUES (3, 'travel')", [1], [3]],
    ['UPDATE books SET genre_name = NULL WHERE id = 1', [3], []],
  ])(
    'outdate the lists that a row enters or leaves, and no other: %s',
    async (write, crime, travel) => {
      await sql(write);

      const expectLists = async () => {
        expect((await app.ask(byGenre, 'crime'))[0]).toEqual(crime);
        expect((await app.ask(byGenre, 'travel'))[0]).toEqual(travel);
        expect(await app.ask(byGenre, 'poetry')).toEqual([[2], 'hit']);
      };
      await expectLists();
      await app.settle();
      await expectLists();
    },
  );

  it("show another program's write to an ordinary read, on an instance that takes it from Redis too", async () => {
    await sql("INSERT INTO books (id, genre_name) VALUES (4, 'crime')");
    const other = await startBooksApp(stores, ALL);

    expect(await other.caches.read(byGenre, 'poetry')).toMatchObject({
      value: [2],
      source: 'redis',
    });
    expect(await other.caches.get(byGenre, 'crime')).toEqual([1, 3, 4]);
    await eventually(async () => expect(await app.caches.get(byGenre, 'crime')).toEqual([1, 3, 4]));
  });

  it('do not keep a list whose load was held while a row joined it', async () => {
    const load = app.holdNextLoad();
    const slow = app.caches.get(byGenre, 'drama');
    await load.reached;
    await sql("INSERT INTO books (id, genre_name) VALUES (4, 'drama')");
    await app.settle();
    const joiner = app.caches.get(byGenre, 'drama');
    load.release();

    expect([await slow, await joiner]).toEqual([[], [4]]);
    expect(await app.caches.get(byGenre, 'drama')).toEqual([4]);
    expect(await (await startBooksApp(stores, ALL)).caches.get(byGenre, 'drama')).toEqual([4]);
  });

  it('let the instance that wrote read its write at once, however it wrote', async () => {
    const { dataSource } = app;
    const repository = dataSource.getRepository(Book);
    const writes = [
      (id) => repository.save({ id, genre: 'travel', stock: 1, addedAt: new Date(), secret: '' }),
      (id) =>
        dataSource.query(`/* raw */ insert books (id, genre_name) values (?, 'travel')`, [id]),
      (id) =>
        dataSource.transaction((manager) =>
          manager.query("INSERT INTO `books` SET id = ?, genre_name = 'travel'", [id]),
        ),
      () =>
        repository
          .createQueryBuilder()
          .update()
          .set({ genre: 'travel' })
          .where({ id: 1 })
          .execute(),
      () => dataSource.query('DELETE FROM shelves WHERE id = 1'),
    ];
    for (const [index, write] of writes.entries()) {
      await app.warm(byGenre, 'travel');
      await write(10 + index);
      const read = app.caches.get(byGenre, 'travel');
      expect(await read).toEqual((await sql(BY_GENRE, ['travel'])).map(({ id }) => id));
    }
    expect(await app.caches.get(byGenre, 'travel')).toEqual([10, 11, 12]);
    expect(app.warnings).toEqual([]);
  });

  it("leave a statement's own results alone, and record nothing for a rollback", async () => {
    await sql('BEGIN');
    await sql('INSERT INTO breakwater_outbox (id, created_at, changes) VALUES (900, NOW(), "[]")');
    const result = await sql("INSERT INTO books (genre_name) VALUES ('crime'), ('crime')");
    await sql('ROLLBACK');

    expect(result).toMatchObject({ insertId: 4, affectedRows: 2 });
    expect(await app.ask(byGenre, 'crime')).toEqual([[1, 3], 'hit']);
  });

  it('spare a list whose columns did not change', async () => {
    for (const cache of [idsByGenre, allIds]) await app.warm(cache, 'crime');
    await app.warm(inStock, '1');

    await sql('UPDATE books SET stock = 0 WHERE id = 1');
    expect(await app.ask(idsByGenre, 'crime')).toEqual([[1, 3], 'hit']);
    expect(await app.ask(allIds, 'crime')).toEqual([[1, 2, 3], 'hit']);
    expect(await app.ask(inStock, '1')).toEqual([[2, 3], 'miss']);

    await sql('UPDATE books SET id = 9 WHERE id = 3');
    expect(await app.ask(idsByGenre, 'crime')).toEqual([[1, 9], 'miss']);
    expect(await app.ask(allIds, 'crime')).toEqual([[1, 2, 9], 'miss']);
  });

  it('record the rows that a cascade deletes or changes', async () => {
    await app.warm(ofBook, '1', '2');
    await sql('DELETE FROM books WHERE id = 2');
    expect(await app.ask(ofBook, '2')).toEqual([[], 'miss']);
    expect(await app.ask(ofBook, '1')).toEqual([[1], 'hit']);

    await app.warm(byShelf, '1');
    await sql('UPDATE shelves SET id = 7 WHERE id = 1');
    expect(await app.ask(byShelf, '1')).toEqual([[], 'miss']);

    await app.warm(byGenre, 'crime', 'travel');
    await app.warm(ofBook, '1');
    await sql('DELETE FROM shelves WHERE id = 7');
    expect(await app.ask(byGenre, 'crime')).toEqual([[3], 'miss']);
    expect(await app.ask(byGenre, 'travel')).toEqual([[], 'hit']);
    expect(await app.ask(ofBook, '1')).toEqual([[], 'miss']);
  });

  it("see a child that was added after the deleting transaction's snapshot", async () => {
    await sql('START TRANSACTION WITH CONSISTENT SNAPSHOT');
    await stores.database.query(
      "INSERT INTO books (id, genre_name, shelfId) VALUES (4, 'travel', 2)",
    );
    await stores.database.query('INSERT INTO shelves VALUES (3)');
    await app.warm(byGenre, 'travel');
    await sql('DELETE FROM shelves WHERE id = 2');
    await sql('COMMIT');

    expect(await app.ask(byGenre, 'travel')).toEqual([[], 'miss']);
  });

  it.each([
    ['running', 'DEFAULT', 502],
    ['stopped', '1700000000', 3001],
  ])(
    'record a large statement as its table, and the next by its rows, with the clock %s',
    async (_, timestamp, rows) => {
      await app.warm(ofBook, '1');
      const values = Array.from({ length: 3000 }, (_row, n) => [
        10 + n,
        n < 2999 ? 'bulk' : 'travel',
      ]);
      await sql(`SET timestamp = ${timestamp}`);
      await sql('BEGIN');
      await sql('INSERT INTO books (id, genre_name) VALUES ?', [values]);
      await sql("INSERT INTO books (id, genre_name) VALUES (5, 'poetry')");
      expect(await outbox(sql)).toHaveLength(rows);
      await sql('COMMIT');

      expect(await app.ask(byGenre, 'travel')).toEqual([[3009], 'miss']);
      expect(await app.ask(ofBook, '1')).toEqual([[1], 'hit']);
    },
  );

  it('treat a value whose equals are unknown as any value, in a write and in a read', async () => {
    const latin = await startBooksApp(stores, ALL, { charset: 'latin1' });
    await latin.warm(byGenre, 'poetry');
    await app.warm(byGenre, '🌊');

    await sql("INSERT INTO books (id, genre_name) VALUES (4, 'po\u200betry'), (5, '🌊')");

    const expected = async (genre) => (await sql(BY_GENRE, [genre])).map(({ id }) => id);
    expect(await latin.ask(byGenre, 'poetry')).toEqual([await expected('poetry'), 'miss']);
    expect(await app.ask(byGenre, '🌊')).toEqual([await expected('🌊'), 'miss']);
  });

  it('of older declarations count for every row of a column that they lack', async () => {
    await installTriggers(app.dataSource, [watch(Book, { by: ['id', 'shelf'] }), reviews]);
    await app.settle();
    const newer = await startBooksApp(stores, ALL);
    // The instance that was already running says so too.
    expect([...new Set(newer.warnings)]).toEqual([
      expect.stringMatching(/triggers on books.*other declarations.*breakwater triggers/),
    ]);
    await newer.warm(byGenre, 'crime');
    await newer.warm(byShelf, '1');

    await sql("INSERT INTO books (id, genre_name) VALUES (4, 'crime')");
    await newer.settle();

    expect(await newer.ask(byGenre, 'crime')).toEqual([[1, 3, 4], 'miss']);
    expect(await newer.ask(byShelf, '1')).toEqual([[1], 'hit']);
  });

  it('cover only the foreign key of a cascade, and read no child, unless told to', async () => {
    await installTriggers(app.dataSource, [watch(Book, { by: ['genre', 'shelf'] }), reviews]);
    await app.warm(byShelf, '1', '2');
    await app.warm(byGenre, 'crime');

    await sql('DELETE FROM shelves WHERE id = 1');

    expect(await app.ask(byShelf, '1')).toEqual([[], 'miss']);
    expect(await app.ask(byShelf, '2')).toEqual([[2], 'hit']);
    expect(await app.ask(byGenre, 'crime')).toEqual([[3], 'miss']);
    await sql('DROP TABLE reviews, books');
    expect(await sql('DELETE FROM shelves')).toMatchObject({ affectedRows: 1 });
  });

  it.each([
    [
      'a newer release stops watching the table',
      () => installTriggers(app.dataSource, [books, genres]),
    ],
    [
      'the table is swapped for a copy',
      async () => {
        await sql('CREATE TABLE copy SELECT * FROM reviews');
        await sql(
          'ALTER TABLE copy ADD FOREIGN KEY (bookId) REFERENCES books (id) ON DELETE SET NULL',
        );
        await sql('RENAME TABLE reviews TO old, copy TO reviews');
      },
    ],
  ])('are missed when %s, and nothing that depends on them is cached', async (_, remove) => {
    await app.warm(ofBook, '1');
    await remove();
    await eventually(() =>
      expect(app.warnings).toContainEqual(
        expect.stringMatching(/No triggers record the changes to reviews/),
      ),
    );
    await app.settle();
    await app.ask(ofBook, '1');

    await sql('DELETE FROM reviews');
    expect(await app.ask(ofBook, '1')).toEqual([[], 'miss']);

    await installTriggers(app.dataSource, [books, genres, reviews]);
    await app.warm(ofBook, '1');
    await sql('INSERT INTO reviews VALUES (5, 1)');
    expect(await app.ask(ofBook, '1')).toEqual([[5], 'miss']);
  });

  it('miss a TRUNCATE, which the instance that sends it records', async () => {
    await app.warm(ofBook, '1');
    const failing = app.dataSource.transaction(async (manager) => {
      await manager.query('TRUNCATE TABLE reviews');
      throw new Error('too late to undo');
    });
    await expect(failing).rejects.toThrow('too late');

    expect(await app.caches.get(ofBook, '1')).toEqual([]);
  });
});
