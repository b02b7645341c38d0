// Only the outbox may hold the values of watched columns.
import { watch } from '../../src/lib/index.js';
import { Book, bookStores, BY_GENRE, listOf, startBooksApp } from '../support/books-app.js';
import { stopApps } from '../support/host-app.js';
import { eventually } from '../support/index.js';

const EMAIL = 'ada@example.com';
const MOVE = `UPDATE books SET genre_name = '${EMAIL}' WHERE id = 1`;
const PLAIN_TAGS = JSON.stringify([
  '@books:genre_name=CRIME',
  `@books:genre_name=${EMAIL.toUpperCase()}`,
  '@books:covers genre_name',
]);
let stores;

async function start(recordedBy) {
  const books = watch(Book, { by: ['genre'], recordedBy });
  const list = listOf('list', BY_GENRE, (genre) => [books.where({ genre })]);
  const own = listOf(
    'own',
    `SELECT id FROM books WHERE genre_name = '${EMAIL}' AND ? <> ''`,
    () => [books.where({ genre: EMAIL })],
  );
  stores = await bookStores(recordedBy === 'app' ? [] : [books]);
  const app = await startBooksApp(stores, [books, list, own]);
  await app.warm(list, 'crime', 'poetry');
  return { app, books, list, own };
}
const logText = async () =>
  JSON.stringify(await stores.database.query('SELECT tags FROM breakwater_log'));

afterEach(stopApps);

it.each([undefined, 'app'])('keeps them out of the log and Redis (recordedBy: %s)', async (by) => {
  const { app, books, list, own } = await start(by);

  await app.transactions.run(async (tx) => {
    await tx.query(MOVE);
    if (by === 'app') tx.updated(books, { genre: 'crime' }, { genre: EMAIL });
  });
  await app.warm(own, 'mine');

  expect(await app.ask(list, 'crime')).toEqual([[3], 'miss']);
  expect(await app.ask(list, 'poetry')).toEqual([[2], 'hit']);
  const { client } = stores.redis;
  const entries = await eventually(async () => client.mget(await client.keys('*:entry:*own*')));
  for (const text of [await logText(), entries.join()]) {
    expect(text).toContain('@books:');
    expect(text).not.toMatch(/example|crime/i);
  }
});

it.each([
  [
    'the outbox',
    "INSERT INTO breakwater_outbox (created_at, changes, tags) VALUES (NOW(), '[]', ?)",
  ],
  [
    'the log',
    "INSERT INTO breakwater_log SELECT MAX(position) + 1, 'older', NOW(), ? FROM breakwater_log",
  ],
])('obeys plain values that an older instance puts into %s, and removes them', async (_, sql) => {
  const { app, list } = await start('app');

  await stores.database.query(MOVE);
  await stores.database.query(sql, [PLAIN_TAGS]);

  expect(await app.ask(list, 'crime')).toEqual([[3], 'miss']);
  await app.settle();
  await eventually(async () => expect(await logText()).not.toMatch(/example/i));
  expect(app.heartbeat.state).toMatchObject({ trusted: true, epochsMinted: 0 });
});
