import { CacheRegistry } from '../../src/lib/index.js';
import { expectProblem, startApp, type TestApp } from '../support/app.js';
import { waitFor } from '../support/index.js';
import { refusals } from '../support/metrics.js';

const MIB = 2 ** 20;
const idsFrom = (first: number, count: number) =>
  Array.from({ length: count }, (_, index) => String(first + index));
const LARGE = idsFrom(1, 100);
const SMALL = idsFrom(101, 100);

let app: TestApp;
const batch = (ids: string[]) => app.reader.get(`/products?ids=${ids.join()}`);

/** These tests are about sizes. Under Jest, on a busy machine, megabytes can outlast the deadline. */
async function startPatientApp(options) {
  const started = await startApp(options);
  started.nest.get(CacheRegistry).get('product').settings.timeoutMs = 20_000;
  return started;
}

beforeAll(async () => {
  app = await startPatientApp({ products: 200 });
  const images = JSON.stringify(Array(20).fill('https://a.test/'.padEnd(2048, 'x')));
  await app.database.query('UPDATE products SET description = ?, images = ? WHERE id <= 100', [
    'x'.repeat(10_000),
    images,
  ]);
});
afterEach(() => jest.restoreAllMocks());

it('reads only one batch of unknown products all at once, and those beside it in steps', async () => {
  const cold = await startPatientApp({ database: app.database });
  const cache = cold.nest.get(CacheRegistry).get('product');
  const getMany = cache.getMany.bind(cache);
  let release;
  const held = new Promise((resolve) => (release = resolve));
  const steps = jest
    .spyOn(cache, 'getMany')
    .mockImplementationOnce((...args) => held.then(() => getMany(...args)));
  const read = async (ids: string[]) =>
    (await cold.reader.get(`/products?ids=${ids.join()}`)).status;

  const first = read(SMALL);
  await waitFor(() => steps.mock.calls.length === 1);
  const beside = await read(LARGE.slice(0, 18)).finally(release);

  expect([await first, beside]).toEqual([200, 200]);
  expect(steps.mock.calls.map(([ids]) => ids.length)).toEqual([100, 8, 5, 5]);
});

it('refuses a batch that is too large, and says how many of its ids fit', async () => {
  const { fits, detail } = expectProblem(await batch(LARGE), 400, 'batch-too-large');
  expect(detail).toContain(`${2 * MIB} bytes`);
  expect(await refusals(app, 'batch-too-large')).toBe(1);

  const { body } = await batch(LARGE.slice(0, fits)).expect(200);
  expect(body.items.map(({ id }) => id)).toEqual(LARGE.slice(0, fits));
  expectProblem(await batch(LARGE.slice(0, fits + 1)), 400, 'batch-too-large');
});

it('stops reading such a batch soon after the limit, once it knows the sizes', async () => {
  await batch(LARGE);
  const reads = () =>
    Object.values(app.nest.get(CacheRegistry).get('product').stats().reads).reduce((a, b) => a + b);
  const before = reads();
  await batch(LARGE);
  expect(reads() - before).toBeLessThan(50);
});

it('ends a page early, and the next page goes on from there', async () => {
  const seen = [];
  for (let after = '0'; after !== null;) {
    const { body, text } = await app.reader.get(`/products?after=${after}&limit=100`).expect(200);
    expect(text.length).toBeLessThan(2 * MIB + 1000);
    seen.push(...body.items.map(({ id }) => id));
    after = body.next;
  }
  expect(seen).toEqual([...LARGE, ...SMALL]);
});

it('sheds large batches and pages that get no turn, while small reads go on', async () => {
  const PAGE = '/products?limit=30';
  await Promise.all([batch(LARGE), batch(SMALL).expect(200), app.reader.get(PAGE).expect(200)]);
  // Large reads are held up, as they are when many of them share one link to Redis.
  let release;
  const held = new Promise((resolve) => (release = resolve));
  const cache = app.nest.get(CacheRegistry).get('product');
  const getMany = cache.getMany.bind(cache);
  let running = 0;
  jest.spyOn(cache, 'getMany').mockImplementation(async (ids, ...rest) => {
    if (LARGE.includes(ids[0])) {
      running++;
      await held;
    }
    return getMany(ids, ...rest);
  });

  const shed = [];
  const crowd = Array.from({ length: 64 }, async (_, index) => {
    const response = await (index % 2 ? batch(LARGE.slice(0, 30)) : app.reader.get(PAGE));
    if (response.status !== 200) shed.push(response);
  });
  try {
    await waitFor(() => shed.length + running === 64);
    expect(running).toBeLessThanOrEqual(4);
    await batch(SMALL).expect(200);
    await app.reader.get('/products/1').expect(200);
  } finally {
    release();
    await Promise.all(crowd);
  }

  expectProblem(shed[0], 503, 'overloaded');
  expect(shed[0].headers['retry-after']).toBe('1');
  expect(await refusals(app, 'large-read')).toBe(shed.length);
});
