// Retakes docs/images/dashboard-*.png: a real demo, joined by two more instances, for one minute
// in which its Redis is frozen and resumed.
import { mkdir } from 'node:fs/promises';
import { setTimeout as sleep } from 'node:timers/promises';
import { chromium } from 'playwright-core';
import { findPrograms, searchFolders } from '../dist/src/tools/launcher/programs.js';
import { scratchFolder } from '../dist/src/tools/launcher/scratch-folder.js';
import { Demo, Instance, openLoop, zipf } from '../dist/src/tools/rig/index.js';

const PRODUCTS = 5000;
const REQUESTS_PER_SECOND_ON_THE_OTHERS = 900;
const WRITE_EVERY = 301;
const STRONG_READ_EVERY = 101;
const WARM_UP_SECONDS = 40;
const folder = process.argv[2] ?? 'docs/images';

const [executablePath] = findPrograms(
  ['chromium', 'chromium-browser', 'google-chrome'],
  searchFolders(),
);
if (!executablePath) throw new Error('Install Chromium first.');

const data = await scratchFolder('screenshot');
const demo = new Demo(data.path, { count: PRODUCTS });
await demo.start();
const env = { ...demo.stores, BINLOG: 'auto', AUDIT_PER_SECOND: '1' };
const others = [await Instance.start(env), await Instance.start(env)];

const browser = await chromium.launch({ executablePath });
const page = await browser.newPage({
  viewport: { width: 1440, height: 800 },
  deviceScaleFactor: 2,
});
await page.goto(demo.dashboardLink);
const press = async (name, thenWaitSeconds) => {
  console.log(name);
  await page.getByRole('button', { name }).click();
  await sleep(thenWaitSeconds * 1000);
};

const stop = new AbortController();
const popular = zipf({ products: PRODUCTS, seed: 2 });
const send = (n) => {
  const instance = others[n % others.length];
  const id = popular.next();
  if (n % WRITE_EVERY === 0) return instance.patch(id, { stock: n });
  return instance.read(id, n % STRONG_READ_EVERY === 0 ? { 'cache-control': 'no-cache' } : {});
};
const load = openLoop({
  send,
  perSecond: REQUESTS_PER_SECOND_ON_THE_OTHERS,
  signal: stop.signal,
});
await press('Send traffic', WARM_UP_SECONDS);
await press('Freeze Redis', 14);
await press('Resume Redis', 8);
await press('Scan missing ids', 12);

await mkdir(folder, { recursive: true });
await page.mouse.move(0, 0);
for (const colorScheme of ['light', 'dark']) {
  await page.emulateMedia({ colorScheme });
  await page.screenshot({ path: `${folder}/dashboard-${colorScheme}.png`, fullPage: true });
}

stop.abort();
await Promise.all([load, browser.close()]);
await Promise.all(others.map((instance) => instance.stop()));
await demo.terminate();
await data.release();
