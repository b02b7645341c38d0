import { describeInBrowser, freshPage } from '../support/browser.js';
import { API_KEY, eventually, openLoop, startStack } from '../support/index.js';
import { coveredTexts, expectText, PHONE, unreadableTexts } from './dashboard-page.js';

const SOME = String.raw`[\d.]*[1-9][\d.]* reads/s \([\d.]+%\)`;
const STALE_AND_FAILING = `Stale: ${SOME}. Failing: ${SOME}.`;

describeInBrowser('the dashboard of a fleet', () => {
  let stack, shown, other, page, errors;
  const expectStatus = (text) => expectText(page.getByRole('status'), new RegExp(`^${text}$`));
  const expectMark = (label) =>
    page.locator('#reads-chart').getByText(label).first().waitFor({ state: 'attached' });

  /** The traffic goes only to the instance that does not serve the page. */
  async function whileReading(pathOf, work) {
    const stop = new AbortController();
    const send = (n) => other.http.get(pathOf(n));
    const load = openLoop({ send, perSecond: 40, signal: stop.signal });
    await work().finally(() => {
      stop.abort();
      return load;
    });
  }
  /** Product 1 has a copy to fall back on. No other that is read here was ever loaded. */
  const cachedAndCold = (n) => `/products/${n % 2 ? 1 : 50 + (n % 50)}`;

  beforeAll(async () => {
    stack = await startStack({ instances: 2, proxied: true, env: { BINLOG: 'auto' } });
    [shown, other] = stack.instances;
    ({ page, errors } = await freshPage({ viewport: PHONE }));
    await page.goto(`${shown.url}/dashboard#key=${API_KEY}`);
    await expectStatus('Healthy');
  });

  it('empties Hot products, and every share, as soon as it shows 0 reads a second', async () => {
    await whileReading(
      // The page's own key is read just as often, and is no product.
      () => '/products?limit=1',
      () => expectText(page.locator('#hot'), /take 100% of product reads\s+.*\s+#1\s+100%$/),
    );
    await expectText(page.locator('#read-totals'), /reads\/s\s+0\s/);
    const text = await page.locator('main').innerText();
    expect(text).toMatch(/Hot products\s+None just now\s+Instances/);
    expect(text).toMatch(/hit rate\s+–/);
    expect(await page.locator('#layers').innerText()).not.toContain('%');
  });

  it('counts the stale and failing reads of another instance that has lost MySQL', async () => {
    other.proxies.mysql.cut();
    // By then its row in MySQL counts as that of a dead instance.
    const live =
      'SELECT 1 FROM breakwater_instances WHERE seen_at > UTC_TIMESTAMP(3) - INTERVAL 5 SECOND';
    await whileReading(cachedAndCold, async () => {
      await eventually(async () => expect(await stack.database.query(live)).toHaveLength(1));
      await expectStatus(`Some instances cannot reach MySQL. ${STALE_AND_FAILING}`);
    });
    await expectMark('MySQL partly away');
    expect(await page.locator('#fleet-note').innerText()).toBe('2 reporting');
    expect(await page.locator('#database-totals').innerText()).toMatch(/headroom\s+[\d.]+%/);
    expect(await page.locator('#freshness-rows').innerText()).not.toContain('unknown');
  });

  it('shows nothing as healthy that it cannot know, when no instance has MySQL', async () => {
    shown.proxies.mysql.cut();
    await whileReading(cachedAndCold, async () => {
      await expectStatus(`MySQL is away. ${STALE_AND_FAILING}`);
      await expectMark('MySQL away');
      // Product 1 has half of the reads. The other half fail.
      await expectText(page.locator('#hot'), /take (4[5-9]|5[0-4])\.\d% of product reads/);
      expect(await unreadableTexts(page)).toEqual([]);
    });
    await expectText(page.locator('#database'), /headroom\s+unknown[^]*no forecast/);
    await expectText(
      page.locator('#freshness-rows'),
      /position\s+unknown\s+Pending writes\s+unknown\s+Outbox lag\s+unknown\s+Binlog lag\s+unknown/,
    );
    await eventually(async () => expect(await page.locator('#freshness .good').count()).toBe(0));
  });

  it.each([
    ['a page', '/products?sort=price'],
    ['a lookup by SKU', '/products?sku=any'],
  ])('counts the failing reads of %s', async (_, path) => {
    await expectStatus('MySQL is away. There are no reads just now.');
    await whileReading(
      () => path,
      () => expectStatus(String.raw`MySQL is away. Stale: 0 .* Failing: \S+ reads/s \(100%\).`),
    );
  });

  it('says that its figures are its own without both stores, and recovers', async () => {
    shown.proxies.redis.cut();
    await expectStatus("MySQL and Redis are away. These figures are this instance's alone. .*");
    for (const proxy of [shown.proxies.redis, shown.proxies.mysql, other.proxies.mysql]) {
      proxy.restore();
    }
    // An outage that left the data alone is no flush.
    await expectStatus('Healthy');
    expect(await page.locator('.plot .flush').count()).toBe(0);
  });

  it('hears of a FLUSHALL by hand while cut off from Redis, and marks it once', async () => {
    shown.proxies.redis.cut();
    await whileReading(
      () => '/products/1',
      async () => {
        await expectStatus('Some instances cannot reach Redis. .* No read is stale or failing.');
        await stack.redis.call('FLUSHALL');
        await expectStatus('Some instances cannot reach Redis. .* Redis was flushed.*');
        await expectMark('Redis flushed');
        expect(await coveredTexts(page)).toEqual([]);
        expect(await unreadableTexts(page)).toEqual([]);

        shown.proxies.redis.restore();
        await expectStatus('Redis was flushed, or lost its data. No read is stale or failing.');
      },
    );
    expect(await page.locator('#reads-chart .plot .flush').count()).toBe(1);
  });

  it('has met no error, but for the one 404 that tells it that this is no demo', () => {
    expect(errors).toEqual([expect.stringContaining('404')]);
  });
});
