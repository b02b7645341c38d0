import { Logger } from '@nestjs/common';
import { Clock } from '../../src/lib/support/clock.js';
import { waitFor } from '../support/index.js';
import { noteKey, notesStores, startNotesApp, TEXT_KEYS } from '../support/notes-app.js';

const warn = jest.spyOn(Logger.prototype, 'warn');
const lines = () =>
  warn.mock.calls.map(([line]) => line).filter((line) => / mostly in /.test(line));
const hanging = [];
let stores;

beforeAll(async () => (stores = await notesStores()));
beforeEach(() => warn.mockClear());
afterEach(() => hanging.splice(0).forEach((release) => release()));

/** Its reads end after a second, and so before the threshold. */
function start({ cache, ...options } = {}) {
  const settings = { timeoutMs: 1000, ...TEXT_KEYS, ...cache };
  return startNotesApp(stores, { slowReadMs: 60_000, cache: settings, ...options });
}

/** Makes every later query of the app hang until the test ends. */
const hang = (app) => (app.probe.afterQuery = () => new Promise((go) => hanging.push(go)));

it('names the step that took the time, and says nothing of a quick read', async () => {
  const app = await start({ slowReadMs: 2000, cache: { timeoutMs: 60_000 } });
  await app.cache.get('1');
  await stores.redis.client.set(noteKey('lease', 2), 'other', 'PX', 2500);
  await app.cache.get('2');
  expect(lines()).toEqual([
    expect.stringMatching(
      /^A read of "note", key "2", took \d+ ms, mostly in lease-wait \(lease-wait \d+.*\)\. Outcome: origin\.$/,
    ),
  ]);
});

it('logs one of many reads that their deadline ended, and counts the rest in the next line', async () => {
  const app = await start({ cache: { ttlMs: 1, ttlJitterMs: 0, strategy: 'mutex' } });
  await app.cache.get('3');
  await waitFor(async () => (await stores.redis.client.pttl(noteKey('entry', 3))) < 599_990);
  hang(app);
  await Promise.allSettled(['4', '5', '6'].map((key) => app.cache.get(key)));
  expect(lines()).toEqual([expect.stringMatching(/mostly in query .* Outcome: origin-failed\.$/)]);

  const reading = app.cache.get('3');
  await waitFor(() => app.probe.loads.at(-1).keys[0] === '3');
  jest.spyOn(app.app.get(Clock), 'now').mockImplementation(() => performance.now() + 10_000);
  expect((await reading).source).toBe('stale');
  expect(lines()[1]).toMatch(/Outcome: stale\. 2 more like it were not logged\.$/);
});

it('does not show a key that is text', async () => {
  const app = await start({ cache: { timeoutMs: 100 } });
  hang(app);
  await expect(app.cache.get(`a"\n\u001b[2J\u2028${'x'.repeat(150)}`)).rejects.toThrow('database');
  expect(lines()[0]).toContain('A read of "note", key (not shown), took');
});

it('is off at 0', async () => {
  const app = await start({ slowReadMs: 0, cache: { timeoutMs: 100 } });
  hang(app);
  await expect(app.cache.get('7')).rejects.toThrow('database');
  expect(lines()).toEqual([]);
});
