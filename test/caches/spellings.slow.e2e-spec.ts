import { BreakwaterModule, CacheService, defineCache, keys } from '../../src/lib/index.js';
import { STRONG_READ, waitFor } from '../support/index.js';
import { cachedGet, PATIENT_MS, useShop } from '../support/shop-app.js';

const shop = useShop();
const define = (name, key, loader) =>
  defineCache({ name, key, ...loader, dependsOn: () => [], timeoutMs: PATIENT_MS });
const labelOf = async (id) => (await shop.find(id))?.label;
const byText = define('text', keys.text, { loadOne: labelOf });
const byParts = define('parts', keys.object({ id: keys.text, page: keys.integer }), {
  loadOne: ({ id }) => labelOf(id),
});

async function start(more = []) {
  const app = await shop.start({
    byName: true,
    imports: [BreakwaterModule.forFeature([byText, byParts, ...more])],
    routes: { one: { on: cachedGet(':id', 'item'), handle: shop.find } },
  });
  const caches = app.app.get(CacheService);
  const labels = async (id) => [
    await caches.get(byText, id, STRONG_READ),
    await caches.get(byParts, { id, page: 1 }, STRONG_READ),
    (await app.get(`/${encodeURIComponent(id)}`, { 'cache-control': 'no-cache' })).json().label,
  ];
  return { ...app, caches, labels };
}

it.each([
  ['letter case', 'ann@example.com', 'Ann@example.com'],
  ['an accent and a space', 'Café', 'cafe '],
  ['a written letter that cannot be folded', 'straße', 'strase'],
  ['a read letter that cannot be folded', 'strase', 'straße'],
])('outdates a spelling that differs by %s', async (_, written, read) => {
  await shop.put({ [written]: 'old' });
  const [writer, other] = [await start(), await start()];
  for (const app of [writer, other]) expect(await app.labels(read)).toEqual(['old', 'old', 'old']);

  await writer.transactions.run(async (tx) => {
    await tx.query("UPDATE items SET label = 'new'");
    tx.invalidate(byText, written);
    tx.invalidate(byParts, { id: written, page: 1 });
    tx.invalidate('item', written);
  });

  expect(await writer.labels(read)).toEqual(['new', 'new', 'new']);
  await waitFor(shop.outboxIsEmpty);
  expect(await other.labels(read)).toEqual(['new', 'new', 'new']);
});

it('outdates every way to write a number, and no other key', async () => {
  await shop.put({ 7: 'old', ann: 'old' });
  const load = async (ids) =>
    new Map(await Promise.all(ids.map(async (id) => [id, await labelOf(id.match(/7|ann/)[0])])));
  const app = await shop.start({ caches: { item: { load } } });
  const ids = ['007', '7.0', '7-a-title', 'ann'];
  await app.cache().getMany(ids);

  await app.write('7', 'new');

  expect((await app.cache().getMany(ids)).map(({ body, source }) => [body, source])).toEqual([
    ...ids.slice(1).map(() => ['"new"', 'origin']),
    ['"old"', 'local'],
  ]);
});

it('outdates other spellings for an outbox row that names only its own', async () => {
  await shop.put({ Ann: 'old' });
  const { caches } = await start();
  await caches.get(byText, 'ann');

  await shop.put({ Ann: 'new' });
  await shop.database.query(
    'INSERT INTO breakwater_outbox (changes, created_at) VALUES (?, UTC_TIMESTAMP(3))',
    [JSON.stringify([{ cache: 'text', keys: ['Ann'] }])],
  );

  expect(await caches.get(byText, 'ann', STRONG_READ)).toBe('new');
});

it('gives a row only to the key that the loader returned it for', async () => {
  await shop.put({ 1: 'acme', 2: 'Søstrene', 3: 'さくら' });
  const invoice = define('invoice', keys.object({ tenant: keys.text, id: keys.text }), {
    load: async (asked) =>
      [...(await shop.load(asked.map(({ id }) => id))).values()].map(({ id, label }) => [
        { tenant: label, id },
        label,
      ]),
  });
  const { caches } = await start([invoice]);

  for (const [tenant, id] of [
    ['Łódź', '1'],
    ['ACME', '1'],
    ['globex', '2'],
    ['ひまわり', '3'],
  ]) {
    expect(await caches.get(invoice, { tenant, id })).toBeUndefined();
  }
  expect(await caches.get(invoice, { tenant: 'acme', id: '1' })).toBe('acme');
  expect(shop.logged(/"invoice" returned a row under another spelling/)).toHaveLength(1);
});
