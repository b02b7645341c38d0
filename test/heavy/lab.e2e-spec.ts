import { readdir, readFile } from 'node:fs/promises';
import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { runBreakwater } from '../../src/lab/rig/index.js';
import { describeInBrowser, freshPage, overflowsSideways } from '../support/browser.js';
import { freshFolder } from '../support/cleanup.js';
import { ensureBuilt } from '../support/stack.js';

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
  'flash-sale',
  'window-edge',
  'ladder',
];

/** The texts that stick out of their chart, or lie on another text. */
const MISPLACED_TEXTS = `[...document.querySelectorAll('svg')].flatMap((svg) => {
  const frame = svg.getBoundingClientRect();
  const texts = frame.width > 0 ? [...svg.querySelectorAll('text')] : [];
  const overlap = (a, b) =>
    a.left < b.right && b.left < a.right && a.top + 4 < b.bottom && b.top + 4 < a.bottom;
  return texts.filter((text) => {
    const box = text.getBoundingClientRect();
    return box.left < frame.left || box.right > frame.right || box.bottom > frame.bottom ||
      texts.some((other) => other !== text && overlap(box, other.getBoundingClientRect()));
  }).map((text) => text.textContent);
})`;
const GROUND = `getComputedStyle(document.querySelector('.ground')).fill`;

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

it('draws exactly the charts that the guide shows', async () => {
  const pages = await readdir(GUIDE);
  const guide = await Promise.all(pages.map((page) => readFile(join(GUIDE, page), 'utf8')));
  const shown = new Set(guide.join('').match(/(?<=images\/)[\w-]+\.svg/g));

  expect(new Set(await readdir(join(out, 'charts')))).toEqual(shown);
});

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
      expect(await section.locator('svg:visible').count()).toBe(charts.length);
      await section.locator('summary').press('Enter');
      expect(await section.getByRole('rowheader').count()).toBe(table.rows.length);
    }
    expect(await page.evaluate(MISPLACED_TEXTS)).toEqual([]);
    expect(await page.evaluate(GROUND)).toBe(ground);
    expect(await overflowsSideways(page)).toBe(false);
    expect(requests).toEqual([url]);
    expect(errors).toEqual([]);
  });

  it('each chart stands alone as a file', async () => {
    const { page } = await freshPage({ colorScheme: 'dark' });
    for (const file of await readdir(join(out, 'charts'))) {
      await page.goto(pathToFileURL(join(out, 'charts', file)).href);

      expect(await page.evaluate(`document.querySelector('parsererror')`)).toBeNull();
      expect(await page.evaluate(MISPLACED_TEXTS)).toEqual([]);
      expect(await page.evaluate(GROUND)).toBe('rgb(21, 27, 35)');
    }
  });
});
