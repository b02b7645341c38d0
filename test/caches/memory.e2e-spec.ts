import { getHeapStatistics, setFlagsFromString } from 'node:v8';
import { runInNewContext } from 'node:vm';
import { Cacheable, CacheRegistry } from '../../src/lib/index.js';
import { bookStores, startBooksApp } from '../support/books-app.js';
import { stopApps } from '../support/host-app.js';

const MIB = 2 ** 20;
const times = (count) => Array.from({ length: count }, (_, index) => index);

let stores;
beforeEach(async () => (stores = await bookStores([])));
afterEach(stopApps);

/** An app with `count` decorated methods, which all return `make(key)`. */
async function start(count, make, options) {
  class Pages {}
  const decorate = Cacheable({ dependsOn: () => [], consistency: 'bounded', timeoutMs: 20_000 });
  for (const name of times(count).map((index) => `page${index}`)) {
    const method = { value: async (key) => make(key), writable: true, configurable: true };
    Reflect.defineProperty(
      Pages.prototype,
      name,
      Reflect.decorate([decorate], Pages.prototype, name, method),
    );
  }
  const { app } = await startBooksApp(stores, [], { providers: [Pages], ...options });
  const stats = (index) => app.get(CacheRegistry).get(`HostModule.Pages.page${index}`).stats();
  const read = (index, key) => app.get(Pages)[`page${index}`](key);
  return {
    read,
    stats,
    async isLocal(index, key) {
      const before = stats(index).reads.local;
      await read(index, key);
      return stats(index).reads.local > before;
    },
  };
}

function usedMib() {
  setFlagsFromString('--expose-gc');
  runInNewContext('gc')();
  return getHeapStatistics().used_heap_size / MIB;
}

it.each([
  ['ASCII', (key) => `${key}`.repeat(100_000)],
  ['text that takes two bytes a character', (key) => `${key}`.repeat(50_000) + '€'],
])('keeps the methods of two apps within one budget, with %s', async (_name, make) => {
  const options = { localTotalBytes: 12 * MIB };
  const apps = [await start(20, make, options), await start(20, make, { appName: 'other' })];
  for (const app of apps) await app.read(0, 'a');
  const before = usedMib();

  for (const key of times(10))
    for (const app of apps) await Promise.all(times(20).map((index) => app.read(index, key)));

  expect(usedMib() - before).toBeLessThan(17);
  expect(await apps[1].isLocal(19, 9)).toBe(true);
});

it('counts absent markers too', async () => {
  const app = await start(4, () => null, { localTotalBytes: 100_000 });

  for (const key of times(200)) await Promise.all(times(4).map((index) => app.read(index, key)));

  const markers = times(4).reduce((sum, index) => sum + app.stats(index).local.absentMarkers, 0);
  expect(markers).toBeGreaterThan(20);
  expect(markers).toBeLessThan(200);
});

it('takes little memory for a method that is never called', async () => {
  await start(1, String);
  const before = usedMib();

  await start(500, String);

  expect(usedMib() - before).toBeLessThan(15);
});

it('keeps the copies of a busy method through a scan of another, but not those of an idle one', async () => {
  const [BUSY, IDLE, SCANNED] = times(3);
  const app = await start(3, () => 'x'.repeat(50_000), { localTotalBytes: 2 * MIB });
  for (const key of times(30)) await app.read(IDLE, key);

  for (const round of times(5)) {
    for (const key of times(5)) expect(await app.isLocal(BUSY, key)).toBe(round > 0);
    // More than the whole budget.
    for (const key of times(50)) await app.read(SCANNED, [round, key]);
  }

  expect(app.stats(IDLE).local.entries).toBeLessThan(5);
});

it('returns a value that is larger than the budget, and evicts nothing for it', async () => {
  const app = await start(2, (length) => 'x'.repeat(length), { localTotalBytes: MIB });
  await app.read(0, 1);

  expect(await app.read(1, 2 * MIB)).toHaveLength(2 * MIB);

  expect([app.stats(1).local.entries, await app.isLocal(0, 1)]).toEqual([0, true]);
});
