import { isPortFree } from '../../src/cli/launcher/ports.js';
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

const MARKUP = `<img src=x onerror="document.title='owned'"> ${'long'.repeat(30)}`;

const expectText = (locator, pattern) =>
  eventually(async () => expect(await locator.innerText()).toMatch(pattern));

describeInBrowser("the demo's dashboard", () => {
  let demo, origin, http, page, errors, requests;
  const press = (name) => page.getByRole('button', { name }).click();
  const expectStatus = (pattern) => expectText(page.getByRole('status'), pattern);
  const expectAnswersFrom = (layer) => page.locator(`#layers li.${layer}:not(.unused)`).waitFor();

  beforeAll(async () => {
    await ensureBuilt();
    demo = new Demo(await freshFolder(), { count: 500 });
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
    const reply = await http.send('PUT', '/demo/frozen', undefined, { authorization: 'Bearer no' });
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

  it('shows Redis frozen, reads going on, and the recovery', async () => {
    await press('Freeze Redis');
    await expectStatus('Redis is away. Reads go on.');
    await expectText(page.locator('#instances'), 'not trusted');
    await expectAnswersFrom('origin');
    await expectText(page.locator('#read-totals'), /reads\/s\s+[1-9]/);
    expect((await http.get('/products/2')).status).toBe(200);

    await press('Resume Redis');
    await expectStatus('Healthy');
    await expectText(page.locator('#instances'), /(?<!not )trusted/);
  });

  it('flushes Redis, after which the cache starts a new epoch', async () => {
    const minted = async () =>
      /epochs_minted_total (\d+)/.exec((await http.get('/metrics')).text)[1];
    const before = await minted();
    await press('Flush Redis');
    await eventually(async () => expect(await minted()).not.toBe(before));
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

  it('has asked no other host, and has met no error', () => {
    expect(requests.filter((url) => !url.startsWith(`${origin}/`))).toEqual([]);
    expect(errors).toEqual([]);
  });

  it('explains why a frozen Redis cannot be flushed', async () => {
    await press('Freeze Redis');
    await page.getByRole('button', { name: 'Resume Redis' }).waitFor();
    await press('Flush Redis');
    await expectText(page.locator('#demo-error'), 'Resume it');
  });

  it('stops everything on Ctrl-C, with Redis frozen and traffic running', async () => {
    expect((await http.send('GET', '/demo')).json()).toMatchObject({ frozen: true, traffic: true });
    process.kill(demo.pid, 'SIGINT');
    expect(await demo.exited).toBe(0);
    expect(await Promise.all(demo.ports.map((port) => isPortFree(port)))).toEqual([
      true,
      true,
      true,
    ]);
    await expectStatus('The service does not answer');
  });
});

describeInBrowser('the dashboard under serve', () => {
  it('asks for a key, names a wrong one, and has no buttons', async () => {
    const instance = (await startStack()).instance();
    const { page, requests } = await freshPage();
    await page.goto(`${instance.url}/dashboard`);
    const enter = async (key) => {
      await page.getByLabel('Admin key').fill(key);
      await page.keyboard.press('Enter');
    };

    await enter('wrong');
    await expectText(page.locator('#key-error'), 'ADMIN_KEYS');
    await enter('钥匙');
    await expectText(page.locator('#key-error'), 'ASCII');
    await enter(` Bearer ${API_KEY} `);
    await expectText(page.getByRole('status'), 'Healthy');

    await eventually(() =>
      expect(requests.slice(-2)).toEqual([`${instance.url}/demo`, `${instance.url}/admin/stats`]),
    );
    expect(await page.getByRole('button').count()).toBe(0);
  });
});
