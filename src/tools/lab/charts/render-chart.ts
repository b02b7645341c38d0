import { escape } from '../format.js';
import { drawBars } from './bars.js';
import type { Chart } from './chart.js';
import { drawLines } from './lines.js';
import { drawStrips } from './strips.js';
import { type Drawing, PAD, paragraph, tag } from './svg.js';

export const WIDE = 760;
export const NARROW = 360;

// Orange and blue differ for colour-blind readers too. A chart paints its own ground, since the
// page around it may be dark while the system is light.
const STYLE = `
.chart { --ground: #fff; --ink: #1f2933; --faint: #5c6773; --grid: #e2e6ea; --band: #f1f3f5;
  --off: #d9531e; --partial: #8e99a8; --on: #1673c7;
  font: 13px system-ui, -apple-system, 'Segoe UI', Helvetica, Arial, sans-serif }
@media (prefers-color-scheme: dark) {
  .chart { --ground: #151b23; --ink: #e6edf3; --faint: #9ba7b4; --grid: #2d3642; --band: #202833;
    --off: #ff8a55; --partial: #8592a3; --on: #58adff }
}
.chart .ground { fill: var(--ground); stroke: var(--grid) }
.chart text { fill: var(--ink) }
.chart .title { font-size: 16px; font-weight: 600 }
.chart .note { font-size: 12px; fill: var(--faint) }
.chart .strong { font-weight: 600 }
.chart .middle { text-anchor: middle }
.chart .end { text-anchor: end }
.chart .halo { stroke: var(--ground); stroke-width: 4; paint-order: stroke }
.chart .band { fill: var(--band) }
.chart .grid { stroke: var(--grid) }
.chart .axis { stroke: var(--faint) }
.chart .rule { stroke: var(--faint); stroke-dasharray: 4 4 }
.chart .off { fill: var(--off); stroke: var(--off) }
.chart .partial { fill: var(--partial); stroke: var(--partial) }
.chart .on { fill: var(--on); stroke: var(--on) }
.chart .mark { stroke: none }
.chart .line { fill: none; stroke-width: 2.5; stroke-linejoin: round; stroke-linecap: round }
`;

/** An SVG that needs nothing else, in a page or as a file. `footer` says where it was measured. */
export function renderChart(chart: Chart, width: number, footer?: string): string {
  const box = (top: number): Parameters<typeof paragraph>[1] => ({
    x: PAD,
    top,
    width: width - 2 * PAD,
  });
  const title = paragraph(chart.title, box(PAD - 4), 17, 'title');
  const subtitle = paragraph(chart.subtitle, box(title.bottom), 12, 'note');
  const body = draw(chart, subtitle.bottom + 14, width);
  const foot = footer ? [paragraph(footer, box(body.bottom + 14), 12, 'note')] : [];
  const parts = [title, subtitle, body, ...foot];
  const height = Math.ceil(parts.at(-1)!.bottom + PAD - 4);

  const ground = { x: 0.5, y: 0.5, width: width - 1, height: height - 1, rx: 8, class: 'ground' };
  return tag(
    'svg',
    {
      xmlns: 'http://www.w3.org/2000/svg',
      viewBox: `0 0 ${width} ${height}`,
      width,
      height,
      class: 'chart',
      role: 'img',
    },
    tag('title', {}, escape(`${chart.title}. ${chart.subtitle}`)) +
      tag('style', {}, STYLE) +
      tag('rect', ground) +
      parts.map(({ markup }) => markup).join(''),
  );
}

function draw(chart: Chart, top: number, width: number): Drawing {
  if (chart.kind === 'bars') return drawBars(chart, top, width);
  return chart.kind === 'lines' ? drawLines(chart, top, width) : drawStrips(chart, top, width);
}
