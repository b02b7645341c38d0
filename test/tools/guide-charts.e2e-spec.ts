import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { renderChart } from '../../src/tools/lab/charts/render-chart.js';
import { describeInBrowser, freshPage } from '../support/browser.js';
import { GROUND, ILLEGIBLE_TEXTS } from './chart-checks.js';

const IMAGES = join(import.meta.dirname, '../../docs/images');
const CHARTS = readdirSync(IMAGES)
  .filter((name) => name.endsWith('.svg'))
  .map((name) => readFileSync(join(IMAGES, name), 'utf8'));

/** A page of docs has margins, and shrinks an image that is too wide. */
const PAGE_STYLE = 'body { margin: 32px } .chart { display: block; max-width: 100%; height: auto }';
const COLOURS_OF_TEXT = `[...new Set(
  [...document.querySelectorAll('text')].map((text) => getComputedStyle(text).fill),
)].sort()`;

describeInBrowser('the guide’s charts', () => {
  it.each([
    ['light', 'rgb(255, 255, 255)', ['rgb(31, 41, 51)', 'rgb(92, 103, 115)']],
    ['dark', 'rgb(21, 27, 35)', ['rgb(155, 167, 180)', 'rgb(230, 237, 243)']],
  ])('can be read on a phone, in %s', async (colorScheme, ground, inks) => {
    const { page } = await freshPage({ viewport: { width: 390, height: 800 }, colorScheme });
    await page.setContent(`<style>${PAGE_STYLE}</style>${CHARTS.join('')}`);

    expect(CHARTS.length).toBeGreaterThan(0);
    expect(await page.locator('.chart').count()).toBe(CHARTS.length);
    expect(await page.evaluate(ILLEGIBLE_TEXTS)).toEqual([]);
    expect(await page.evaluate(GROUND)).toBe(ground);
    expect(await page.evaluate(COLOURS_OF_TEXT)).toEqual(inks);
  });

  it.each([50, 100, 110, 120])('keep a limit of 100 legible under a peak of %d', async (peak) => {
    const chart = renderChart({
      kind: 'lines',
      title: 'Loads',
      subtitle: 'Per second',
      xLabel: 'seconds',
      series: [{ label: 'One TTL', tone: 'off', points: [0, peak, 0].map((y, x) => [x, y]) }],
      limit: 100,
      span: { label: 'first expiry', from: 0.5, to: 0.5 },
    });
    const { page } = await freshPage();
    await page.setContent(chart);

    expect(await page.evaluate(ILLEGIBLE_TEXTS)).toEqual([]);
  });
});
