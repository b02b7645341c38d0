import { LockModule, Locks, ThrottleModule } from '../../src/lib/index.js';
import { apollo, startGraphqlApp } from '../support/transports.js';
import { untilTrusted } from '../support/host-app.js';
import { entityServers } from '../support/host-database.js';
import { eventually, HOUR_MS } from '../support/index.js';
import { Book, books, BooksModule } from './graphql.recipe.js';

let servers, host;
beforeAll(async () => {
  servers = await entityServers([Book], [books]);
  host = await startGraphqlApp({
    imports: [
      ...servers.imports,
      apollo(),
      LockModule.forRoot({ locks: { author: { waitMs: 0 } } }),
      ThrottleModule.forRoot({
        policies: { write: { limit: 2, windowMs: HOUR_MS } },
        clientOf: ({ headers }) => headers['x-client'],
      }),
      BooksModule,
    ],
  });
  await untilTrusted(host.app);
});

async function titlesBy(author) {
  const { data } = await host.ask(`{ booksBy(author: "${author}") { title } }`);
  return data.booksBy.map(({ title }) => title);
}
const cachedTitlesBy = (author) => servers.hit('book', () => titlesBy(author));

/** Gives the error's code, if there is one. Each author writes as a client of their own. */
async function add(author, title) {
  const mutation = `mutation { addBook(author: "${author}", title: "${title}") { id } }`;
  const { errors } = await host.ask(mutation, { 'x-client': author });
  return errors?.[0].extensions.code;
}

it('caches a query by its arguments, and shows a mutation in the next read', async () => {
  await add('ann', 'One');
  expect(await cachedTitlesBy('ann')).toEqual(['One']);
  expect(await cachedTitlesBy('bob')).toEqual([]);

  await add('ann', 'Two');
  expect(await titlesBy('ann')).toEqual(['One', 'Two']);
  const before = servers.selects('book');
  expect(await titlesBy('bob')).toEqual([]);
  expect(servers.selects('book')).toBe(before);
});

it("shows another program's write", async () => {
  expect(await cachedTitlesBy('cat')).toEqual([]);
  await servers.database.query("INSERT INTO book (author, title) VALUES ('cat', 'One')");
  await eventually(async () => expect(await titlesBy('cat')).toEqual(['One']));
});

it('locks the mutation by author, and throttles it by client', async () => {
  const whileLocked = await host.app.get(Locks).withLock('author', 'dan', () => add('dan', 'One'));
  expect(whileLocked).toBe('lock-busy');
  expect(await add('dan', 'Two')).toBeUndefined();
  expect(await add('dan', 'Three')).toBe('throttled');
  expect(await titlesBy('dan')).toEqual(['Two']);
  expect(host.log).toEqual([]);
});
