import { Redis } from 'ioredis';
import { freePort, isPortFree } from '../../src/tools/launcher/ports.js';
import { blockLog } from '../support/blocked-log.js';
import { describeInBrowser, freshPage, overflowsSideways } from '../support/browser.js';
import {
  API_KEY,
  atEndOfFile,
  Demo,
  ensureBuilt,
  eventually,
  freshFolder,
  HttpClient,
  startStack,
} from '../support/index.js';
import { parseMetrics } from '../support/metrics.js';
import { coveredTexts, expectText, PHONE, unreadableTexts } from './dashboard-page.js';

const SECOND_KEY = 'a+second/admin+key==';
const MARKUP = `<img src=x onerror="document.title='owned'"> ${'long'.repeat(30)}`;

describeInBrowser("the demo's dashboard", () => {
  let demo, origin, http, page, errors, requests;
  const press = (name) => page.getByRole('button', { name }).click();
  const expectStatus = (pattern) => expectText(page.getByRole('status'), pattern);
  const expectAnswersFrom = (layer) => page.locator(`#layers li.${layer}:not(.unused)`).waitFor();

  beforeAll(async () => {
    await ensureBuilt();
    const env = { PORT: String(await freePort()) };
    demo = new Demo(await freshFolder(), { count: 500, env });
    atEndOfFile(() => demo.kill());
    await demo.start();
    ({ origin } = new URL(demo.dashboardLink));
    http = new HttpClient(origin, { apiKey: demo.apiKey });
    atEndOfFile(() => http.close());
    ({ page, errors, requests } = await freshPage());
  });

  it('opens from the printed link, and takes the key out of the address', async () => {
    await page.goto(demo.dashboardLink);
    await expectStatus('Healthy');
    expect(page.url()).toBe(`${origin}/dashboard`);
  });

  it('keeps its buttons behind the key', async () => {
    const reply = await http.send('PUT', '/demo/redis-frozen', undefined, {
      authorization: 'Bearer no',
    });
    expect(reply.status).toBe(401);
  });

  it('sends traffic by keyboard, and shows the name of a hot product as text', async () => {
    await http.send('PATCH', '/products/1', { name: MARKUP });
    await page.getByRole('button', { name: 'Send traffic' }).waitFor();
    await page.keyboard.press('Tab');
    await page.keyboard.press('Enter');
    await expectAnswersFrom('local');
    await expectText(page.locator('#hot-keys'), MARKUP);
    expect(await page.locator('main img').count()).toBe(0);
    expect(await page.locator(':focus').innerText()).toBe('Stop traffic');
  });

  it('shows the Bloom filter answering a scan', async () => {
    await press('Scan missing ids');
    await expectAnswersFrom('bloom');
    await press('Stop scan');
  });

  it('shows strong reads', async () => {
    await eventually(async () => {
      await http.get('/products/1', { 'cache-control': 'no-cache' });
      expect(await page.locator('#read-totals').innerText()).toMatch(/strong\/s\s+[\d.]*[1-9]/);
    });
  });

  it('shows Redis frozen, the cache still trusted, and the recovery', async () => {
    await press('Freeze Redis');
    await expectStatus('Redis is away. Local copies stay fresh, and misses go to MySQL.');
    await expectText(page.locator('#instances'), /(?<!not )trusted\s+(away|breaker open)/);
    await expectAnswersFrom('local');

    // The Bloom filter is in Redis, so missing ids are misses now.
    await press('Scan missing ids');
    await expectAnswersFrom('origin');
    await expectText(page.locator('#database'), /Redis is away\s+About [1-9].* and reach MySQL/);
    await press('Stop scan');

    await press('Resume Redis');
    await expectStatus('Healthy');
  });

  it('flushes Redis, after which the filter is built again in the same epoch', async () => {
    const scrape = async () => parseMetrics((await http.get('/metrics')).text);
    const builds = 'filter_builds_total{cache="product"}';
    const before = await scrape();
    await press('Flush Redis');
    await eventually(async () => expect((await scrape())[builds]).toBeGreaterThan(before[builds]));
    expect(await scrape()).toMatchObject({ epochs_minted_total: 0 });
    await expectStatus('Redis was flushed, or lost its data. No read is stale or failing.');
    await expectText(page.locator('#reads-chart'), 'Redis flushed');
  });

  it.each([PHONE.width, 1280])(
    'names every mark of every chart legibly at %i px',
    async (width) => {
      await page.setViewportSize({ ...PHONE, width });
      await press('Freeze Redis');
      await expectStatus('Redis is away');
      await press('Resume Redis');
      await expectStatus(/^(?!Redis is away)/);
      await press('Flush Redis');
      await expectStatus('Redis was flushed');

      expect(await coveredTexts(page)).toEqual([]);
      // `innerText` leaves out what is hidden.
      const charts = await page.locator('.chart').allInnerTexts();
      for (const chart of charts) expect(chart).toMatch(/Redis away[^]*Redis flushed/);
      expect(charts[1]).toContain('Budget');
    },
  );

  it('explains a forecast that is below the present load', async () => {
    await press('Stop traffic');
    // Without Redis, product 1 would still be a hit, and a strong read would still cost a heartbeat.
    await eventually(async () => {
      await http.get('/products/1', { 'cache-control': 'no-cache' });
      expect(await page.locator('#database').innerText()).toMatch(
        /queries\/s\s+[1-9][^]*at most 0 queries\/s\. That is less than now.*strong reads/,
      );
    });
    await press('Send traffic');
  });

  it('shows MySQL frozen, and the recovery', async () => {
    await press('Freeze MySQL');
    await expectStatus(/MySQL is away.*Stale: [1-9]/);
    await expectText(page.locator('#reads-chart'), 'MySQL away');
    await press('Resume MySQL');
    await expectStatus('Healthy');
  });

  it('fits a phone, in light and in dark', async () => {
    await page.setViewportSize({ width: 360, height: 740 });
    const backgrounds = new Set();
    for (const colorScheme of ['light', 'dark']) {
      await page.emulateMedia({ colorScheme });
      backgrounds.add(await page.evaluate('getComputedStyle(document.body).backgroundColor'));
      expect(await overflowsSideways(page)).toBe(false);
    }
    expect(backgrounds.size).toBe(2);
  });

  it.each([360, PHONE.width, 820, 1020, 1120, 1280])('cuts no text at %i px', async (width) => {
    await page.setViewportSize({ ...PHONE, width });
    await expectText(page.locator('#hot-keys'), MARKUP);
    expect(await unreadableTexts(page)).toEqual([]);
  });

  it('keeps its buttons in place, whatever the status and their own labels say', async () => {
    const places = async () => {
      const boxes = [];
      for (const width of [1440, 900, PHONE.width]) {
        await page.setViewportSize({ ...PHONE, width });
        for (const button of await page.getByRole('button').all()) {
          boxes.push(await button.boundingBox());
        }
      }
      return boxes;
    };
    await expectStatus('Healthy');
    const before = await places();
    await press('Scan missing ids');
    await press('Freeze Redis');
    await expectStatus('Redis is away');
    expect(await places()).toEqual(before);
    await press('Stop scan');
    await press('Resume Redis');
    await page.getByRole('button', { name: 'Freeze Redis' }).waitFor();
  });

  it('has asked no other host, and has met no error', () => {
    expect(requests.filter((url) => !url.startsWith(`${origin}/`))).toEqual([]);
    expect(errors).toEqual([]);
  });

  it('says that a slow Redis has not confirmed a flush', async () => {
    const redis = new Redis(demo.stores.REDIS_URL);
    atEndOfFile(() => redis.disconnect());
    await redis.call('CLIENT', 'PAUSE', 60_000, 'WRITE');
    await press('Flush Redis');
    await expectText(page.locator('#demo-error'), /^Redis is slow/).finally(() =>
      redis.call('CLIENT', 'UNPAUSE').finally(() => redis.disconnect()),
    );
  });

  it('explains why a frozen Redis cannot be flushed', async () => {
    await press('Freeze Redis');
    await page.getByRole('button', { name: 'Resume Redis' }).waitFor();
    await press('Flush Redis');
    await expectText(page.locator('#demo-error'), 'Resume it');
  });

  it('stops everything on Ctrl-C, with both stores frozen and traffic running', async () => {
    const state = (await http.send('PUT', '/demo/mysql-frozen')).json();
    expect(state).toMatchObject({ 'redis-frozen': true, 'mysql-frozen': true, traffic: true });
    process.kill(demo.pid, 'SIGINT');
    expect(await demo.exited).toBe(0);
    expect(await Promise.all(demo.ports.map((port) => isPortFree(port)))).toEqual([
      true,
      true,
      true,
    ]);
    await expectStatus('The service does not answer');
  });

  it('explains a button pressed while the service is down, until it is back', async () => {
    await press('Flush Redis');
    await expectText(page.locator('#demo-error'), /^The service did not answer\./);
    await demo.start();
    await page.locator('main:not(.outdated)').waitFor();
    expect(await page.locator('#demo-error').innerText()).toBe('');
  });
});

describeInBrowser('the dashboard under serve', () => {
  let stack, instance, page, requests;
  const expectStatus = (pattern) => expectText(page.getByRole('status'), pattern);

  beforeAll(async () => {
    stack = await startStack({ env: { ADMIN_KEYS: `${API_KEY},${SECOND_KEY}` } });
    instance = stack.instance();
    ({ page, requests } = await freshPage());
  });

  it('asks for a key, names a wrong one, and has no buttons', async () => {
    await page.goto(`${instance.url}/dashboard`);
    const enter = async (key) => {
      await page.getByLabel('Admin key').fill(key);
      await page.keyboard.press('Enter');
    };

    await enter('wrong');
    await expectText(page.locator('#key-error'), 'ADMIN_KEYS');
    await enter('钥匙');
    await expectText(page.locator('#key-error'), 'ASCII');
    await enter('k'.repeat(20_000));
    await expectText(page.locator('#key-error'), 'too long');
    await enter(` Bearer ${API_KEY} `);
    await expectStatus('Healthy');

    await eventually(() =>
      expect(requests.slice(-2)).toEqual([`${instance.url}/demo`, `${instance.url}/admin/stats`]),
    );
    expect(await page.getByRole('button').count()).toBe(0);
  });

  it.each([
    ['in the open page', '/dashboard'],
    ['that loads the page anew', '/dashboard/'],
  ])('takes a wrong key out of a link %s, and stays signed in', async (_, path) => {
    await page.goto(`${instance.url}${path}#key=wrong`);
    await expectText(page.locator('#link-error'), 'still signed in');
    expect(page.url()).toBe(instance.url + path);
    await page.reload();
    await expectStatus('Healthy');
  });

  it('changes to the right key of a link, with a plus in it', async () => {
    await page.goto(`${instance.url}/dashboard/#key=${SECOND_KEY}`);
    await eventually(async () =>
      expect(await page.evaluate('Object.values(sessionStorage)')).toEqual([SECOND_KEY]),
    );
    expect(page.url()).toBe(`${instance.url}/dashboard/`);
  });

  it('shows a write as pending, and then the position that it took in the log', async () => {
    const expectLog = (position, pending) =>
      expectText(
        page.locator('#freshness-rows'),
        new RegExp(`Log position\\s+${position}\\s+Pending writes\\s+${pending}\\s`),
      );
    const log = await blockLog(stack.database);
    await log.addWrite();
    await expectLog(log.position, 1);
    await log.unblock();
    await expectLog(log.position + 1, 0);
    await expectText(page.locator('#instances'), new RegExp(`up\\s+${log.position + 1}$`));
  });

  it('does not call local copies fresh while Redis is away and there is no trust', async () => {
    stack.redis.freeze();
    await expectStatus('Redis is away. Local copies stay fresh');
    // An empty log means a restore, and trust comes back only when the log can be started again.
    const log = await blockLog(stack.database);
    await stack.database.query('DELETE FROM breakwater_log');
    await expectStatus('Redis is away. The cache is not trusted.');
    await expectText(page.locator('#instances'), 'not trusted');

    await log.unblock();
    stack.redis.resume();
    await expectStatus('Healthy');
  });
});
