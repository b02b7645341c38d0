import { EntitySchema } from 'typeorm';
import { installTriggers, watch } from '../../src/lib/index.js';
import { bookStores, connectToBooks, listOf, startBooksApp } from '../support/books-app.js';
import { stopApps } from '../support/host-app.js';
import { freshDatabase } from '../support/index.js';

const Word = new EntitySchema({
  name: 'word',
  columns: {
    id: { type: 'int', primary: true },
    text: { type: 'varchar' },
    initial: { type: 'varchar', asExpression: 'LEFT(text, 1)', generatedType: 'STORED' },
    code: {
      type: 'varchar',
      transformer: { to: (code) => code.join('-'), from: (text) => text.split('-') },
    },
    deletedAt: { type: 'datetime', deleteDate: true, nullable: true },
  },
});
const entities = [Word];
const wordsBy = (column, dependsOn) =>
  listOf(column, `SELECT id FROM word WHERE ${column} = ? AND deletedAt IS NULL`, dependsOn);
let stores, setUp;

beforeEach(async () => {
  stores = await bookStores([]);
  setUp = await connectToBooks(stores.database.url, { entities, synchronize: true });
  await setUp.query("INSERT INTO word (id, text, code) VALUES (1, 'ant', 'a-1')");
});
afterEach(stopApps);

it('counts a soft delete as a change, whichever columns are named', async () => {
  const words = watch(Word, { by: ['text'], onlyWhenChanged: ['id'] });
  const byText = wordsBy('text', (text) => [words.where({ text })]);
  await installTriggers(setUp, [words]);
  const app = await startBooksApp(stores, [words, byText], { entities });
  await app.warm(byText, 'ant');

  await setUp.manager.softDelete(Word, 1);

  expect(await app.ask(byText, 'ant')).toEqual([[], 'miss']);
});

it('knows that a generated column may change with any update, and applies transformers', async () => {
  const words = watch(Word, { by: ['initial', 'code'], recordedBy: 'app' });
  const byInitial = wordsBy('initial', (initial) => [words.where({ initial })]);
  const byCode = wordsBy('code', (code) => [words.where({ code: [code.split('-')] })]);
  const app = await startBooksApp(stores, [words, byInitial, byCode], { entities });
  await app.warm(byInitial, 'b');
  await app.warm(byCode, 'a-1', 'a-2');

  await app.transactions.run(async (tx) => {
    const before = await tx.manager.findOneBy(Word, { id: 1 });
    await tx.manager.query("UPDATE word SET text = 'bee'");
    tx.updated(words, before, { text: 'bee' });
  });

  expect(await app.ask(byInitial, 'b')).toEqual([[1], 'miss']);
  expect([(await app.ask(byCode, 'a-1'))[1], (await app.ask(byCode, 'a-2'))[1]]).toEqual([
    'miss',
    'hit',
  ]);
});

it('refuses an entity of another database, although this one has a table of its name', async () => {
  const { name, columns } = Word.options;
  const Elsewhere = new EntitySchema({ name, columns, database: (await freshDatabase()).name });

  await expect(
    startBooksApp(stores, [watch(Elsewhere)], { entities: [Elsewhere] }),
  ).rejects.toThrow(/in another database/);
});
