import { startApp, type TestApp } from '../support/app.js';
import { describeInBrowser, freshPage, overflowsSideways } from '../support/browser.js';
import { API_KEY } from '../support/index.js';
import { illegibleText } from '../support/legibility.js';
import { operationsOf } from '../support/openapi.js';

const PHONE = { viewport: { width: 390, height: 844 }, isMobile: true, hasTouch: true };

/** Without scrolling to it, which would draw the long page again for each of some hundred presses. */
const press = (block, button) => block.locator(button).dispatchEvent('click');

describeInBrowser('the API page', () => {
  let app: TestApp;
  let operations, watched;
  afterEach(() => watched?.page.close());
  beforeAll(async () => {
    app = await startApp();
    operations = operationsOf((await app.reader.get('/docs-json')).body);
  });

  const operationAt = (method, path) =>
    operations.find((o) => o.method === method && o.path === path);
  const seededRows = () => app.database.query('SELECT * FROM products WHERE id <= 20 ORDER BY id');

  async function visit(options?) {
    watched = await freshPage(options);
    await watched.page.goto(app.url);
    await watched.page.locator('.opblock').first().waitFor();
    return watched;
  }

  async function authorize(page, key = API_KEY) {
    await page.locator('.btn.authorize').click();
    await page.locator('.modal-ux input').fill(key);
    await page.keyboard.press('Enter');
    await page.locator('.modal-ux .btn-done').click();
  }

  async function open(page, { operationId }) {
    const block = page.locator(`.opblock[id$="-${operationId}"]`);
    await press(block, '.opblock-summary-control');
    await press(block, '.try-out__btn');
    return block;
  }

  async function enter(block, name, value) {
    const field = block.getByPlaceholder(name, { exact: true });
    await field.fill(value);
    await field.blur();
  }

  /** Presses Execute, and gives the status and the body that the page shows. */
  async function execute(block) {
    const shown = block.locator('.live-responses-table tbody');
    if (await shown.count()) await press(block, '.btn-clear');
    await shown.waitFor({ state: 'detached' });
    await press(block, '.execute');
    const answer = (await shown.innerText()).trim();
    // After invalidate-all, the service rebuilds the filter by itself, and asks others to wait.
    return answer.includes('problem:rebuild-running') ? execute(block) : answer;
  }

  async function expectLegible(page) {
    expect(await illegibleText(page)).toEqual([]);
    expect(await overflowsSideways(page)).toBe(false);
  }

  async function expectEveryExampleToWork(page, ordered, times) {
    await authorize(page);
    for (const operation of ordered) {
      const { operationId, responses } = operation;
      const block = await open(page, operation);
      const success = Object.keys(responses).find((status) => status.startsWith('2'));
      for (let time = 0; time < times; time++) {
        expect(`${operationId} ${await execute(block)}`).toMatch(`${operationId} ${success}`);
      }
      await expectLegible(page);
      // Swagger UI draws every open operation again at each step.
      await press(block, '.opblock-summary-control');
    }
  }

  it('runs every example twice, changes no product of the shop, and asks no other host', async () => {
    const before = await seededRows();
    const { page, errors, requests } = await visit({ viewport: { width: 1000, height: 500 } });
    expect(page.url()).toBe(`${app.url}/docs`);

    await expectEveryExampleToWork(page, operations, 2);

    expect(await seededRows()).toEqual(before);
    expect(errors).toEqual([]);
    expect(requests.filter((url) => url.startsWith('http') && !url.startsWith(app.url))).toEqual(
      [],
    );
  });

  it('runs them in the opposite order on the next visit, on a phone in dark mode', async () => {
    const { page } = await visit({ ...PHONE, colorScheme: 'dark' });
    expect(await page.evaluate('innerWidth')).toBe(PHONE.viewport.width);
    expect(await page.locator('html.dark-mode').count()).toBe(1);
    await expectEveryExampleToWork(page, operations.toReversed(), 1);
  });

  it.each(['light', 'dark'])(
    'shows a 401, a schema and where the key comes from, legibly in %s mode',
    async (colorScheme) => {
      const { page } = await visit({ ...PHONE, colorScheme });
      const block = await open(page, operationAt('put', '/products/{id}'));
      expect(await execute(block)).toMatch(/^401/);
      await press(block, '.try-out__btn.cancel');
      await block.getByRole('tab', { name: 'Schema' }).first().click();
      await page.locator('.btn.authorize').click();

      for (const place of ['.info', '.modal-ux']) {
        expect(await page.locator(place).innerText()).toMatch(/npm start.*API_KEYS/s);
      }
      await expectLegible(page);
    },
  );

  it('shows why it cannot prepare the sample: a wrong key, or no service', async () => {
    const { page } = await visit();
    await authorize(page, 'wrong');
    const block = await open(page, operationAt('delete', '/products/{id}'));
    expect(await execute(block)).toMatch(/^401.*problem:unauthorized/s);
    await page.context().setOffline(true);
    expect(await execute(block)).toContain('Failed to fetch');
    await expectLegible(page);
  });

  it.each([
    ['limit', '2'],
    ['ids', '1,2'],
  ])('fills in nothing that clashes with %s', async (name, value) => {
    const { page } = await visit();
    const block = await open(page, operationAt('get', '/products'));
    await enter(block, name, value);
    const sent = page.waitForRequest(`${app.url}/products?${name}=${encodeURIComponent(value)}`);
    expect(await execute(block)).toMatch(/^200/);
    await sent;
  });

  describe('from one request to the next', () => {
    const SAMPLE = '/products?sku=SAMPLE-KETTLE';
    const sample = async () => (await app.reader.get(SAMPLE).expect(200)).body.items[0];
    const openAt = (method, path) => open(watched.page, operationAt(method, path));

    beforeEach(async () => {
      const old = await sample();
      if (old) await app.writer.delete(`/products/${old.id}`).expect(204);
      await authorize((await visit()).page);
    });

    it('cancels the basket that was checked out, even after a reload', async () => {
      const sold = await execute(await openAt('post', '/deductions'));
      const [, id] = /^201.*?"id": "(.+?)"/s.exec(sold);
      await watched.page.goto(app.url);
      await authorize(watched.page);

      expect(await execute(await openAt('delete', '/deductions/{id}'))).toMatch(/^204/);
      expect(watched.requests.at(-1)).toBe(`${app.url}/deductions/${id}`);
      expect((await sample()).stock).toBe(40);
    });

    it('takes a current If-Match, and refuses it once it is old', async () => {
      const block = await openAt('patch', '/products/{id}');
      const [, etag] = /etag: (".+?")/.exec(await execute(block));
      await enter(block, 'If-Match', etag);
      expect(await execute(block)).toMatch(/^200/);
      expect(await execute(block)).toMatch(/^412/);
    });

    it('sells once for a repeated Idempotency-Key', async () => {
      const block = await openAt('post', '/products/{id}/deductions');
      await enter(block, 'Idempotency-Key', 'order-1');
      for (let time = 0; time < 2; time++)
        expect(await execute(block)).toMatch(/^201.*"stock": 38/s);
      expect((await sample()).stock).toBe(38);
    });

    it('sells all the stock once, until the example of PUT fills it again', async () => {
      const block = await openAt('post', '/products/{id}/deductions');
      await block.locator('textarea').fill('{"quantity": 40}');
      await block.locator('textarea').blur();
      expect(await execute(block)).toMatch(/^201.*"stock": 0/s);
      expect(await execute(block)).toMatch(/^409.*insufficient-stock/s);
      expect(await execute(await openAt('put', '/products/{id}'))).toMatch(/^200/);
      expect(await execute(block)).toMatch(/^201/);
    });
  });
});

describeInBrowser('a storefront on another origin', () => {
  it('reads our headers, writes with a key and an ETag, and reads a refusal', async () => {
    const shop = await startApp();
    const { database, redis } = shop;
    const api = await startApp({ database, redis, env: { CORS_ORIGINS: `${shop.url}/` } });
    const { page } = await freshPage();
    const call = (url, init?) =>
      page.evaluate(
        async ([url, init]) => {
          const { status, headers } = await fetch(url, init);
          return { status, ...Object.fromEntries(headers) };
        },
        [url, init],
      );

    await page.goto(`${shop.url}/health/live`);
    const product = `${api.url}/products/1`;
    const read = await call(product, { headers: { 'Cache-Control': 'no-cache', baggage: 'a=1' } });
    expect(Object.keys(read)).toEqual(expect.arrayContaining(['cache-status', 'ratelimit']));
    const headers = {
      Authorization: `Bearer ${API_KEY}`,
      'Content-Type': 'application/json',
      'If-Match': read.etag,
    };
    const write = () => call(product, { method: 'PATCH', headers, body: '{"name": "Edited"}' });
    expect(await write()).toMatchObject({ status: 200 });
    expect(await write()).toMatchObject({ status: 412, 'x-request-id': expect.any(String) });

    await page.goto(`${api.url}/health/live`);
    await expect(call(`${shop.url}/products/1`)).rejects.toThrow('Failed to fetch');
  });
});
