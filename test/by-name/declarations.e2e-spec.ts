// `forFeature({ name, useFactory })` is another spelling of `defineCache`. This is what only it has.
import { ForbiddenException } from '@nestjs/common';
import { REQUEST } from '@nestjs/core';
import { BreakwaterModule } from '../../src/lib/index.js';
import { ADAPTERS } from '../support/host-app.js';
import { waitFor } from '../support/index.js';
import { cachedGet, useShop } from '../support/shop-app.js';

const shop = useShop({ byName: true });

beforeEach(() => shop.put({ one: 'old', Two: 'old' }));

describe.each(ADAPTERS)('on %s', (adapter) => {
  const start = (handle, item = {}) =>
    shop.start({
      adapter,
      caches: { item },
      routes: { one: { on: cachedGet(':id', 'item'), handle } },
    });

  it('keeps one entry for all the spellings that parseKey joins', async () => {
    const app = await start(shop.find, { parseKey: (raw) => raw.trim().toLowerCase() });
    const read = (id) => app.get(`/${encodeURIComponent(id)}`);
    // The handler finds no row for this spelling, which must not be remembered for the key.
    expect((await read(' two')).status).toBe(404);
    for (const id of ['two', 'Two', 'TWO '])
      await waitFor(async () => (await read(id)).detail === 'local');
    expect(app.cache().stats().local.entries).toBe(1);
    await app.write('Two', 'new');
    for (const id of ['two', 'TWO ']) expect((await read(id)).json().label).toBe('new');
  });

  it("keeps a handler's 4xx from the readers who joined its flight", async () => {
    const joined = [];
    const app = await start(() => {
      joined.push(app.cache().get('one'));
      throw new ForbiddenException();
    });
    expect((await app.get('/one')).status).toBe(403);
    expect(await Promise.all(joined)).toMatchObject([{ kind: 'found' }]);
  });
});

it('gives a key the row that the loader returned in another spelling, if parseKey joins them', async () => {
  const app = await shop.start({ caches: { item: { parseKey: (raw) => raw.toLowerCase() } } });
  expect(await app.value('item', 'TWO')).toEqual({ id: 'Two', label: 'old' });
});

it('takes numbers for keys from a loader, and leaves out a row that it did not ask for', async () => {
  const load = async () => new Map([7, 8].map((id) => [id, { id }]));
  const app = await shop.start({ caches: { item: { load } } });
  expect(await app.cache().getMany(['7', '008'])).toMatchObject([
    { body: '{"id":7}' },
    { kind: 'absent' },
  ]);
});

it.each([
  [{ load: undefined }, /load must be a function/],
  [{ ttl: 60 }, /there is no option ttl\./],
])('stops the boot for the cache %j', async (item, message) => {
  await expect(shop.start({ caches: { item } })).rejects.toThrow(message);
});

it('says at boot that a cache cannot inject a request-scoped provider', async () => {
  const useFactory = () => ({ load: shop.load });
  await shop.start({
    imports: [BreakwaterModule.forFeature({ name: 'mine', inject: [REQUEST], useFactory })],
  });

  expect(shop.logged(/"mine" cannot work.*request-scoped/)).toHaveLength(1);
});
