// Reads that reach a method with no statement of its own. No `dependsOn` stands behind a bare
// decorator, so each such value must be right after a write, or else not be stored.
import { eventually } from '../../support/index.js';
import type { OrmApp } from './orm-app.js';

type Current = () => OrmApp;

const OWN_CASES: Record<string, ((current: Current) => void)[]> = {
  typeorm: [resultCacheCases, secondDataSourceCases],
  prisma: [batchingCases],
  drizzle: [resultCacheCases],
  kysely: [memoCases],
  'mikro-orm': [resultCacheCases, identityMapCases],
};

export function unheardCases(current: Current, store: string): void {
  // Some of the ORMs give a plain object for a row, and some an instance of a class.
  it('gives nobody an answer that was made from an argument read before a write', async () => {
    const app = current();
    const id = await app.freshNote();
    await app.ask('GET', 'keepRow', { id });
    await changeAndSettle(app, 'notes', id);
    for (const method of ['withRow', 'withRowById']) {
      const earlier = await app.ask('GET', 'passEarlierRow', { method });
      const fresh = await app.ask('GET', 'passFreshRow', { method, id });
      expect([method, earlier.text, fresh.text]).toEqual([method, 'old', 'new']);
    }
  });

  for (const cases of OWN_CASES[store] ?? []) cases(current);
}

function batchingCases(current: Current): void {
  /** Prisma would send both `findUnique` calls as the first method. The second seems heard, by its `findMany`. */
  it('hears the findUnique of each of two methods that ask in one tick', async () => {
    const app = current();
    const [alone, both] = await eventually(async () => {
      const ids = await app.freshNotes(2);
      const calls = [
        ['bare_authorAlone', ids[0]],
        ['bare_withAuthor', ids[1]],
      ];
      const first = await app.ask('GET', 'readTogether', { calls });
      expect(await app.ask('GET', 'readTogether', { calls })).toEqual(first);
      return ids;
    });
    await changeAndSettle(app, 'authors', alone, both);
    expect((await app.read(alone, 'bare_authorAlone')).text).toBe('new');
    expect((await app.read(both, 'bare_withAuthor')).text).toEqual(['old', 'new']);
  });

  it('does not store the loads that an extension brings into one tick', async () => {
    const app = current();
    const [method, ids] = ['bare_withAuthorAfterWaiting', await app.freshNotes(3)];
    await app.ask('GET', 'readAtOnce', { method, ids });
    await changeAndSettle(app, 'authors', ...ids);
    for (const id of ids) expect((await app.read(id, method)).text).toEqual(['old', 'new']);
    await expectNotStored(app, method, 'In each query extension');
  });
}

function identityMapCases(current: Current): void {
  it('does not store what the identity map had before the load', async () => {
    const app = current();
    const [method, id] = ['bare_withAuthor', await app.freshNote()];
    expect((await app.ask('GET', 'readAfterGuard', { method, id })).text).toEqual(['old', 'old']);
    await app.settle();
    expect((await app.read(id, method)).text).toEqual(['new', 'old']);
    await expectNotStored(app, method, 'was read before it began');
  });
}

function resultCacheCases(current: Current): void {
  it("passes by the ORM's own cache", async () => {
    await expectCachePassedBy(current(), 'findInOrmCache', 'bare_findBothWays');
  });
}

function secondDataSourceCases(current: Current): void {
  it('passes by the cache of a DataSource that forRoot was not given', async () => {
    await expectCachePassedBy(current(), 'findInSecondCache', 'bare_findBothWaysOnSecond');
  });
}

function memoCases(current: Current): void {
  it.each([
    ['a memo', 'bare_fromMemo', 'notes'],
    ['a DataLoader', 'bare_fromLoader', 'authors'],
  ])('does not store what %s gave with no statement', async (_, method, table) => {
    const app = current();
    const id = await app.freshNote();
    await app.ask('GET', 'remember', { id });
    expect((await app.read(id, method)).text).toBe('old');
    await changeAndSettle(app, table, id);
    await app.ask('GET', 'remember', { id });
    expect((await app.read(id, method)).text).toBe('new');
    await expectNotStored(app, method, 'it sent no statement');
  });

  it('does not store what a shared DataLoader gave beside a statement that was heard', async () => {
    const app = current();
    const [method, id] = ['bare_withSharedLoader', await app.freshNote()];
    await app.ask('GET', 'remember', { id });
    expect((await app.read(id, method)).text).toEqual(['old', 'old']);
    await changeAndSettle(app, 'authors', id);
    await app.ask('GET', 'remember', { id });
    expect((await app.read(id, method)).text).toEqual(['old', 'new']);
    await expectNotStored(app, method, 'DataLoader');
  });

  it("caches what a DataLoader of the method's own gave", async () => {
    const app = current();
    const [method, id] = ['bare_withOwnLoader', await app.freshNote()];
    await app.warm(id, method);
    await changeAndSettle(app, 'authors', id);
    expect((await app.read(id, method)).text).toEqual(['old', 'new']);
  });
}

async function expectCachePassedBy(app: OrmApp, action: string, method: string): Promise<void> {
  const id = await app.freshNote();
  await app.ask('GET', action, { id });
  await app.change('notes', id, 'new');
  expect((await app.warm(id, method)).text).toEqual(['new', 'new']);
  expect(await app.ask('GET', action, { id })).toBe('old');
}

async function expectNotStored(app: OrmApp, method: string, reason: string): Promise<void> {
  const [{ notStored }] = await app.explain(method);
  expect(Object.keys(notStored)).toEqual([expect.stringContaining(reason)]);
}

async function changeAndSettle(app: OrmApp, table: string, ...ids: number[]): Promise<void> {
  for (const id of ids) await app.change(table, id, 'new');
  await app.settle();
}
