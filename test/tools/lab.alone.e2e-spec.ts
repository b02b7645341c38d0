import { cp, readdir, readFile, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { fileURLToPath, pathToFileURL } from 'node:url';
import { runBreakwater } from '../../src/tools/rig/index.js';
import { describeInBrowser, freshPage, overflowsSideways } from '../support/browser.js';
import { freshFolder } from '../support/cleanup.js';
import { ensureBuilt } from '../support/stack.js';
import { GROUND, ILLEGIBLE_TEXTS } from './chart-checks.js';

const GUIDE = join(import.meta.dirname, '../../docs/guide');
const DRILLS = [
  'missing-ids',
  'hot-key',
  'mass-expiry',
  'redis-outage',
  'stale-refill',
  'crash',
  'back-in-time',
  'strong-read',
  'stale-list',
  'flash-sale',
  'window-edge',
  'ladder',
];

const SHOWN_IMAGES = `[...document.images].filter((it) => it.naturalWidth > 0).map((it) => it.src)`;
const LOCAL_LINKS = `[...document.links].filter((it) => it.protocol === 'file:').map((it) => it.href)`;
const PHONE = { width: 390, height: 800 };

let out, run, report;

beforeAll(async () => {
  await ensureBuilt();
  out = await freshFolder();
  const args = ['lab', '--quick', '--out', out, '--charts', join(out, 'charts')];
  run = await runBreakwater(args, process.env).catch((failure) => failure);
  report = JSON.parse(await readFile(join(out, 'report.json'), 'utf8'));
}, 900_000);

it('shows every failure with its defence off, and none with it on', () => {
  expect(run.stdout.split('\n').filter((line) => line.includes('✗'))).toEqual([]);
  expect(run).not.toHaveProperty('code');
  expect(report.drills.map(({ name }) => name)).toEqual(DRILLS);
  for (const { checks } of report.drills) {
    expect(checks.length).toBeGreaterThan(0);
    for (const { off, on, limit } of checks) {
      expect(off.value).toBeGreaterThan(limit);
      expect(on.value).toBeLessThanOrEqual(limit);
    }
  }
});

it('records the command and the machine', () => {
  expect(report.command).toContain('breakwater lab --quick');
  expect(report.machine).toMatch(/\d+ cores.*node \d+.*(mysql|mariadb) \d+.*(redis|valkey) \d+/);
});

it('records for each drill how busy the machine was, and how to run it again', () => {
  for (const { name, otherWork, rerun } of report.drills) {
    expect(otherWork).toBeGreaterThanOrEqual(0);
    expect(otherWork).toBeLessThan(1);
    expect(rerun).toContain(`breakwater lab ${name} --quick`);
  }
});

it('draws exactly the charts that the guide shows', async () => {
  const pages = await readdir(GUIDE);
  const guide = await Promise.all(pages.map((page) => readFile(join(GUIDE, page), 'utf8')));
  const shown = new Set(guide.join('').match(/(?<=images\/)[\w-]+\.svg/g));

  expect(new Set(await readdir(join(out, 'charts')))).toEqual(shown);
});

it('draws the peaks that its tables state, and the limits that its checks judge by', () => {
  const withLines = report.drills.filter(({ charts }) => charts[0].kind === 'lines');
  expect(withLines).toHaveLength(3);
  for (const { charts, table, checks } of withLines) {
    const columns = table.columns.map((_, n) => table.rows.map(({ values }) => values[n]));
    const peaksOf = ({ series }) =>
      series.map(({ points }) => Math.max(...points.map(([, y]) => y)));
    for (const chart of charts) expect(columns).toContainEqual(peaksOf(chart));

    const judged = charts.at(-1);
    const [{ limit, off, on }] = checks;
    expect(judged.limit).toBe(limit);
    expect(peaksOf(judged).slice(0, 2)).toEqual([off.value, on.value]);
  }
});

it('draws the recovery after Redis is back', () => {
  const [{ series, span, limit }] = report.drills.find(
    ({ name }) => name === 'redis-outage',
  ).charts;
  for (const { points } of series) {
    const [seconds, queries] = points.at(-1);
    expect(seconds).toBeGreaterThan(span.to + 2);
    expect(queries).toBeLessThan(limit);
  }
});

it('runs a drill, however its name is spelt, on a trace saved on Windows', async () => {
  const folder = await freshFolder();
  const trace = join(folder, 'trace.txt');
  const ids = Array.from({ length: 500 }, (_, n) => 5100 - n);
  await writeFile(trace, `\uFEFF${ids.join('\r\n')}\r\n`);

  const args = ['lab', '--out', folder, '--quick', 'Redis_Outage', '--trace', trace];
  await runBreakwater(args, process.env);

  expect(JSON.parse(await readFile(join(folder, 'report.json'), 'utf8'))).toMatchObject({
    workload: expect.stringContaining('trace.txt, 500 requests'),
    drills: [{ name: 'redis-outage', verdict: 'shown' }],
  });
}, 300_000);

describeInBrowser('in a browser', () => {
  it.each([
    [1200, 'light', 'rgb(255, 255, 255)'],
    [360, 'dark', 'rgb(21, 27, 35)'],
  ])('the report is whole and legible at %d px in %s', async (width, colorScheme, ground) => {
    const { page, errors, requests } = await freshPage({
      viewport: { width, height: 800 },
      colorScheme,
    });
    const url = pathToFileURL(join(out, 'report.html')).href;
    await page.goto(url);

    for (const { name, charts, table } of report.drills) {
      const section = page.locator(`section#${name}`);
      expect(await section.locator('.chart:visible').count()).toBe(charts.length);
      await section.locator('summary').press('Enter');
      expect(await section.getByRole('rowheader').count()).toBe(table.rows.length);
    }
    expect(await page.evaluate(ILLEGIBLE_TEXTS)).toEqual([]);
    expect(await page.evaluate(GROUND)).toBe(ground);
    expect(await overflowsSideways(page)).toBe(false);
    expect(requests).toEqual([url]);
    expect(errors).toEqual([]);
  });

  it('says for each drill what failed, what stopped it and by how much', async () => {
    const { page } = await freshPage({ viewport: PHONE });
    await page.goto(pathToFileURL(join(out, 'report.html')).href);

    for (const { name, checks } of report.drills) {
      const section = page.locator(`section#${name}`);
      expect(await section.locator('.problem').innerText()).toMatch(/^[A-Z].{40,}\.$/);
      const sentences = await section.locator('.checks p:visible').allInnerTexts();
      const explained = (await section.locator('.words:visible').innerText()).toLowerCase();
      expect(sentences).toHaveLength(checks.length);
      for (const [n, { off, on }] of checks.entries()) {
        const [, failure, defence, left] = /(.*)\. With (.*), that fell to (\d+)/.exec(
          sentences[n],
        );
        expect(failure).toContain(off.value.toLocaleString('en'));
        expect(Number(left)).toBe(on.value);
        expect(explained).toMatch(new RegExp(`^${defence.toLowerCase()}\\. .{30,}`, 'm'));
      }
    }
  });

  it('leads from each drill to the guide, wherever the folder is taken', async () => {
    const moved = await freshFolder();
    await cp(out, moved, { recursive: true });
    const { page, errors, requests } = await freshPage({ viewport: PHONE });
    await page.goto(pathToFileURL(join(moved, 'report.html')).href);

    const links = new Set();
    for (const { name, charts } of report.drills) {
      await page.locator(`section#${name}`).getByRole('link', { name: 'guide' }).click();
      await page.waitForURL(/guide/);
      const drawn = (await page.evaluate(SHOWN_IMAGES)).map((url) => atob(url.split(',')[1]));
      const chart = await readFile(join(GUIDE, `../images/${charts[0].name}.svg`), 'latin1');
      expect(drawn).toContain(chart);
      expect(await overflowsSideways(page)).toBe(false);
      for (const link of await page.evaluate(LOCAL_LINKS)) links.add(link);
      await page.getByRole('link', { name: 'Back to the lab' }).click();
    }
    for (const link of links) {
      const { hash } = new URL(link);
      expect(await readFile(fileURLToPath(link), 'utf8')).toContain(
        hash && ` id="${hash.slice(1)}"`,
      );
    }
    expect(requests.filter((url) => !url.startsWith(pathToFileURL(moved).href))).toEqual([]);
    expect(errors).toEqual([]);
  });

  it('each chart stands alone as a file', async () => {
    const { page } = await freshPage({ colorScheme: 'dark' });
    for (const file of await readdir(join(out, 'charts'))) {
      await page.goto(pathToFileURL(join(out, 'charts', file)).href);

      expect(await page.evaluate(`document.querySelector('parsererror')`)).toBeNull();
      expect(await page.evaluate(ILLEGIBLE_TEXTS)).toEqual([]);
      expect(await page.evaluate(GROUND)).toBe('rgb(21, 27, 35)');
    }
  });
});
