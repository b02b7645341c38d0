import { BreakwaterModule, watch } from '../../src/lib/index.js';
import {
  Book,
  bookCache,
  bookStores,
  BY_GENRE,
  listOf,
  Shelf,
  startBooksApp,
} from '../support/books-app.js';
import { stopApps } from '../support/host-app.js';

const recordedBy = 'app';
const books = watch(Book, { by: ['genre', 'shelf'], recordedBy, caches: ['book'] });
const genres = watch(Book, { by: ['genre'], onlyWhenChanged: ['id'], recordedBy });
const byGenre = listOf('by-genre', BY_GENRE, (genre) => [books.where({ genre })]);
const idsByGenre = listOf('ids', BY_GENRE, (genre) => [genres.where({ genre })]);
const byShelf = listOf('by-shelf', 'SELECT id FROM books WHERE shelfId = ?', (id) => [
  books.where({ shelf: { id } }),
]);
const ALL = [books, genres, byGenre, idsByGenre, byShelf];

const imports = [BreakwaterModule.forFeature([bookCache])];
const MOVE = "UPDATE books SET genre_name = 'travel' WHERE id = 1";
let stores, app, other;

beforeEach(async () => {
  stores = await bookStores([]);
  app = await startBooksApp(stores, ALL, { imports });
  other = await startBooksApp(stores, ALL, { imports });
  for (const instance of [app, other]) await instance.warm(byGenre, 'crime', 'poetry', 'travel');
  app.warnings.length = 0;
});
afterEach(stopApps);

const write = (sql, record) =>
  app.transactions.run(async (tx) => (await tx.manager.query(sql), record(tx)));

it.each([
  [
    'an insert',
    "INSERT INTO books (id, genre_name) VALUES (4, 'travel')",
    (tx) => tx.inserted(books, { genre: 'Travel' }),
    [4],
  ],
  [
    'an update, by its patch',
    MOVE,
    (tx) => tx.updated(books, { genre: 'crime' }, { genre: 'travel' }),
    [1],
  ],
  ['a delete', 'DELETE FROM books WHERE id = 3', (tx) => tx.deleted(books, { genre: 'crime' }), []],
])(
  '%s outdates the lists that it names, at once for its writer',
  async (_, sql, record, travel) => {
    await write(sql, record);

    const crime = (await stores.database.query(BY_GENRE, ['crime'])).map(({ id }) => id);
    expect(await app.caches.getMany(byGenre, ['crime', 'travel'])).toEqual([crime, travel]);
    expect([
      (await other.ask(byGenre, 'crime'))[0],
      (await other.ask(byGenre, 'travel'))[0],
    ]).toEqual([crime, travel]);
    for (const instance of [app, other])
      expect(await instance.ask(byGenre, 'poetry')).toEqual([[2], 'hit']);
    expect(app.warnings).toEqual([]);
  },
);

it('takes a column that a change leaves out for any value, and a relation as its row', async () => {
  await other.warm(byShelf, '1', '2');
  await write("INSERT INTO books (id, genre_name, shelfId) VALUES (4, 'travel', 1)", (tx) =>
    tx.inserted(books, { shelf: Object.assign(new Shelf(), { id: 1 }) }),
  );

  expect(await other.ask(byShelf, '1')).toEqual([[1, 4], 'miss']);
  expect(await other.ask(byShelf, '2')).toEqual([[2], 'hit']);
  expect(await other.ask(byGenre, 'travel')).toEqual([[4], 'miss']);
});

it.each(['bounded', 'strong'])(
  'shows a request its own write, in a %s read that dates from its arrival',
  async (consistency) => {
    const beganAt = performance.now();
    await app.caches.get(byGenre, 'crime', { consistency, beganAt });
    await write(MOVE, (tx) => tx.updated(books, { genre: 'crime' }, { genre: 'travel' }));

    expect(await app.caches.get(byGenre, 'crime', { consistency, beganAt })).toEqual([3]);
  },
);

it('spares a list whose columns an update did not set', async () => {
  await other.warm(idsByGenre, 'crime');
  await write('UPDATE books SET stock = 0 WHERE id = 1', (tx) =>
    tx.updated(books, { id: 1, genre: 'crime' }, { stock: 0 }),
  );

  expect(await other.ask(idsByGenre, 'crime')).toEqual([[1, 3], 'hit']);
  expect(await other.ask(byGenre, 'crime')).toEqual([[1, 3], 'miss']);
});

it.each([
  ['changedAll', (tx) => tx.changedAll(books)],
  [
    'an entity that was changed in place',
    (tx, book = { genre: 'travel' }) => tx.updated(books, book, book),
  ],
])('outdates the whole table for %s', async (_, record) => {
  await write(MOVE, record);

  expect(await other.ask(byGenre, 'crime')).toEqual([[3], 'miss']);
});

it("records in the host's own transaction, and nothing if that rolls back", async () => {
  const move = async (manager) => {
    await manager.query(MOVE);
    await app.transactions.within(manager, (tx) =>
      tx.updated(books, { genre: 'crime' }, { genre: 'travel' }),
    );
  };
  const failing = app.dataSource.transaction((manager) =>
    move(manager).then(() => Promise.reject(new Error('undo'))),
  );
  await expect(failing).rejects.toThrow('undo');
  expect(await app.ask(byGenre, 'crime')).toEqual([[1, 3], 'hit']);

  await app.dataSource.transaction(move);

  expect(await app.caches.get(byGenre, 'crime')).toEqual([3]);
  expect(await other.ask(byGenre, 'travel')).toEqual([[1], 'miss']);
  expect(await other.ask(byGenre, 'poetry')).toEqual([[2], 'hit']);
});

it('outdates the whole table if the host commits although its outbox row was refused', async () => {
  await stores.database.query(`CREATE TRIGGER refuse BEFORE INSERT ON breakwater_outbox FOR EACH ROW
    IF @refuses THEN SIGNAL SQLSTATE '45000' SET MESSAGE_TEXT = 'refused'; END IF`);
  const record = (tx) => tx.updated(books, { genre: 'crime' }, { genre: 'travel' });

  await app.dataSource.transaction(async (manager) => {
    await manager.query(MOVE);
    await manager.query('SET @refuses = TRUE');
    await expect(app.transactions.within(manager, record)).rejects.toThrow('refused');
    await manager.query('SET @refuses = NULL');
  });

  expect((await other.ask(byGenre, 'crime'))[0]).toEqual([3]);
});

it.each([
  ['repository.update()', () => app.dataSource.getRepository(Book).update(1, { genre: 'travel' })],
  ["the host's transaction", () => app.dataSource.transaction((manager) => manager.query(MOVE))],
  ['Transactions.run', () => write(MOVE, () => undefined)],
  ['a cascade', () => app.dataSource.query('DELETE FROM shelves WHERE id = 1')],
])('notices a write that nothing recorded, and outdates its table: %s', async (_, unrecorded) => {
  await unrecorded();

  expect(await app.caches.get(byGenre, 'crime')).toEqual([3]);
  expect((await other.ask(byGenre, 'crime'))[0]).toEqual([3]);
  // Both instances are in this process, so both hear the write.
  const warning = expect.stringMatching(/A write to books was not recorded/);
  expect(app.warnings).toEqual([warning, warning]);
});

it.each([
  ['only keys', '[{"cache":"book","keys":["1"]}]', null],
  ['too many keys to list', '[]', '["book"]'],
])('outdates the lists of a table for a write that names %s', async (_, changes, tags) => {
  await stores.database.query(MOVE);
  await stores.database.query(
    'INSERT INTO breakwater_outbox (created_at, changes, tags) VALUES (UTC_TIMESTAMP(3), ?, ?)',
    [changes, tags],
  );

  expect(await other.ask(byGenre, 'crime')).toEqual([[3], 'miss']);
  await app.settle();
  expect(await app.caches.get(byGenre, 'travel')).toEqual([1]);
});

it('leaves the other lists alone for a write that names both its key and its row', async () => {
  await write(MOVE, (tx) => {
    tx.invalidate('book', 1);
    tx.updated(books, { genre: 'crime' }, { genre: 'travel' });
  });
  await other.settle();

  expect(await other.ask(byGenre, 'poetry')).toEqual([[2], 'hit']);
});
