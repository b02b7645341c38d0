// Observable Plot draws each block of a chart: a text, a legend or a plot. This file stacks the
// blocks in one SVG, because Plot would put titles and legends in HTML around it.
import * as Plot from '@observablehq/plot';
import { parseHTML } from 'linkedom';
import { escape, figure } from '../format.js';
import type { BarChart, Chart, LineChart, StripChart, Tone } from './chart.js';
import { peakOf } from './curve.js';

/** A chart is laid out for a phone. On a wider screen it is shown this many times larger. */
const ZOOM = 1.25;
const WIDTH = 360;
const PAD = 14;
const INNER_WIDTH = WIDTH - 2 * PAD;
const GAP = 8;
const FONT_SIZE = 13;
const LINE_HEIGHT = 1.3;
/** Plot guesses the width of a text. The widest of the usual fonts needs this much more. */
const WIDE_FONT = 1.2;

// Orange and blue differ for colour-blind readers too. A chart paints its own ground, since the
// page around it may be dark while the system is light.
const STYLE = `
.chart { --ground: #fff; --ink: #1f2933; --faint: #5c6773; --grid: #e2e6ea; --band: #f1f3f5;
  --off: #d9531e; --partial: #8e99a8; --on: #1673c7 }
@media (prefers-color-scheme: dark) {
  .chart { --ground: #151b23; --ink: #e6edf3; --faint: #9ba7b4; --grid: #2d3642; --band: #202833;
    --off: #ff8a55; --partial: #8592a3; --on: #58adff }
}
.chart .ground { fill: var(--ground); stroke: var(--grid) }
.chart svg { overflow: visible; color: var(--ink); font-size: ${FONT_SIZE}px }
`;
const FAINT = 'var(--faint)';
const BAND = 'var(--band)';
const DASHED = { stroke: 'currentColor', strokeDasharray: '4 4' };
/** Keeps a text legible where a line crosses it. */
const HALO = { fill: 'currentColor', stroke: 'var(--ground)', strokeWidth: 4 };
const IN_PIXELS = { type: 'identity', axis: null } as const;
const FROM_LEFT = { frameAnchor: 'left', textAnchor: 'start' } as const;
const FROM_TOP_LEFT = { frameAnchor: 'top-left', textAnchor: 'start' } as const;

type TextOptions = Plot.TextOptions & { fontSize?: number };

interface Block {
  markup: string;
  height: number;
}

/** An SVG that needs nothing else, in a page or as a file. `footer` says where it was measured. */
export function renderChart(chart: Chart, footer?: string): string {
  const blocks = [
    paragraph(chart.title, { fontSize: 16, fontWeight: 600 }),
    paragraph(chart.subtitle, { fill: FAINT }),
    ...draw(chart),
    ...(footer ? [paragraph(footer, { fill: FAINT })] : []),
  ];
  let top = PAD;
  const stacked = blocks.map(({ markup, height }) => {
    const placed = `<g transform="translate(${PAD},${top})">${markup}</g>\n`;
    top += height + GAP;
    return placed;
  });
  const height = top - GAP + PAD;
  return `<svg xmlns="http://www.w3.org/2000/svg" class="chart" role="img"
 viewBox="0 0 ${WIDTH} ${height}" width="${WIDTH * ZOOM}" height="${height * ZOOM}">
<title>${escape(`${chart.title}. ${chart.subtitle}`)}</title>
<style>${STYLE}</style>
<rect class="ground" x="0.5" y="0.5" width="${WIDTH - 1}" height="${height - 1}" rx="8"/>
${stacked.join('')}</svg>
`;
}

function draw(chart: Chart): Block[] {
  if (chart.kind === 'bars') return drawBars(chart);
  return chart.kind === 'lines' ? drawLines(chart) : drawStrips(chart);
}

/** A table. Each cell has a figure, and under the figure a bar of that length. */
function drawBars({ columns, rows, oneScale }: BarChart): Block[] {
  const step = (INNER_WIDTH + GAP) / columns.length;
  const startOf = (_: unknown, column: number): number => column * step;
  const endOf = (value: number, column: number): number => {
    const most = Math.max(...rows.flatMap(({ values }) => (oneScale ? values : values[column]!)));
    // Anything above zero stays visible.
    return column * step + (value > 0 ? Math.max(2, ((step - GAP) * value) / most) : 0);
  };

  const heads = textBlock(columns, { x: startOf, fill: FAINT }, step - GAP);
  const body = rows.map(({ label, tone, values, note }) => {
    const bar = { x1: startOf, insetTop: note ? 53 : 37, r: 2 };
    const marks = [
      Plot.frame({ anchor: 'top', stroke: 'var(--grid)' }),
      line(label, { dy: 6, fontWeight: 600 }),
      note ? line(note, { dy: 22, fill: FAINT }) : null,
      Plot.text(values, { x: startOf, text: figure, ...FROM_TOP_LEFT, dy: bar.insetTop - 15 }),
      Plot.barX(values, { ...bar, x2: (_, n) => (n + 1) * step - GAP, fill: BAND }),
      Plot.barX(values, { ...bar, x2: endOf, fill: colourOf(tone) }),
    ];
    return plot(bar.insetTop + 7, { x: IN_PIXELS, marks });
  });
  return [heads, ...body];
}

function drawLines({ series, limit, span, xLabel }: LineChart): Block[] {
  const names = series.map(({ label, tone, points }) => ({
    tone,
    label: `${label}: peak ${figure(peakOf(points))}`,
  }));
  const highest = Math.max(1, limit ?? 0, ...series.map(({ points }) => peakOf(points)));
  const limits = limit === undefined ? [] : [limit];
  const limitText = (value: number): string => `failure above ${figure(value)}`;
  // Above a limit near the top, its text would run into the name of the period.
  const dy = (limit ?? 0) > 0.9 * highest ? 12 : -10;
  const lines = plot(250, {
    ...timeAxis(xLabel),
    // Room for the longest figure on the axis.
    marginLeft: 12 + 8 * figure(highest * 1.25).length,
    y: { domain: [0, highest], nice: 4, ticks: 4, tickSize: 0, tickFormat: figure, grid: true },
    marks: [
      span && period(span.label, span.from, span.to),
      ...series.map(({ tone, points }) =>
        Plot.line(points, { stroke: colourOf(tone), strokeWidth: 2.5 }),
      ),
      Plot.ruleY(limits, DASHED),
      Plot.text(limits, { y: Number, text: limitText, ...FROM_LEFT, ...HALO, dx: 4, dy }),
    ],
  });
  return [legend(names), lines];
}

/** A strip for each trial, with a tick for each answer. */
function drawStrips({ strips, legend: meanings, moment, xLabel }: StripChart): Block[] {
  const answers = strips.flatMap(({ marks }, y) => marks.map((mark) => ({ ...mark, y })));
  const names = Object.entries(meanings)
    .map(([tone, label]) => ({ tone: tone as Tone, label }))
    .filter(({ tone }) => answers.some((answer) => answer.tone === tone));
  const underLabel = { insetTop: 22, insetBottom: 6 };
  const rows = [...strips.keys()];
  const ticks = plot(64 + 46 * strips.length, {
    ...timeAxis(xLabel),
    y: { type: 'band', domain: rows, padding: 0, axis: null },
    marks: [
      Plot.cell(rows, { y: rows, ...underLabel, fill: BAND }),
      ...names.map(({ tone }) =>
        Plot.tickX(
          answers.filter((answer) => answer.tone === tone),
          { x: 'seconds', y: 'y', ...underLabel, stroke: colourOf(tone), strokeWidth: 2 },
        ),
      ),
      period(moment.label, moment.seconds, moment.seconds),
      Plot.text(strips, { y: rows, text: 'label', ...FROM_LEFT, ...HALO, dy: -10 }),
    ],
  });
  return [legend(names), ticks];
}

/** Leaves room above the plot too, for the name of a period. */
function timeAxis(label: string): Plot.PlotOptions {
  return {
    marginTop: 22,
    marginBottom: 42,
    marginRight: 8,
    x: { label, labelAnchor: 'center', labelArrow: 'none', zero: true, ticks: 5, line: true },
  };
}

/** Shades a stretch of time, or marks a moment, and names it above the plot. */
function period(label: string, from: number, to: number): Plot.Markish {
  return [
    to > from ? Plot.rectX([0], { x1: from, x2: to, fill: BAND }) : Plot.ruleX([from], DASHED),
    Plot.text([label], { x: (from + to) / 2, frameAnchor: 'top', dy: -17, fill: FAINT }),
  ];
}

function legend(names: { label: string; tone: Tone }[]): Block {
  const at = { y: [...names.keys()], ...FROM_LEFT };
  return plot(19 * names.length, {
    y: { type: 'band', axis: null },
    marks: [
      Plot.dot(names, { ...at, symbol: 'square', r: 6, dx: 6, fill: ({ tone }) => colourOf(tone) }),
      Plot.text(names, { ...at, text: 'label', dx: 18 }),
    ],
  });
}

function colourOf(tone: Tone): string {
  return `var(--${tone})`;
}

function line(text: string, options: Plot.TextOptions): Plot.Markish {
  return Plot.text([text], { ...FROM_TOP_LEFT, ...options });
}

function paragraph(text: string, options: TextOptions): Block {
  return textBlock([text], options, INNER_WIDTH);
}

/** Texts side by side, each wrapped to `width`. The block is as high as the longest needs. */
function textBlock(texts: string[], options: TextOptions, width: number): Block {
  const { fontSize = FONT_SIZE, fontWeight } = options;
  const lineWidth = width / fontSize / WIDE_FONT / (fontWeight ? 1.1 : 1);
  const style = { ...FROM_TOP_LEFT, ...options, lineWidth, lineHeight: LINE_HEIGHT };
  const { markup } = plot(1, { x: IN_PIXELS, marks: [Plot.text(texts, style)] });
  // Plot writes a `tspan` for each line of a text that it has wrapped.
  const lines = markup.split('</text>').map((text) => text.split('<tspan').length - 1);
  return { markup, height: Math.round(Math.max(1, ...lines) * fontSize * LINE_HEIGHT) };
}

function plot(height: number, options: Plot.PlotOptions): Block {
  const { document } = parseHTML('<html></html>');
  const svg = Plot.plot({ document, width: INNER_WIDTH, height, margin: 0, ...options });
  // Plot's own style is for a plot that stands alone in a page.
  svg.querySelector('style')!.remove();
  svg.removeAttribute('class');
  return { markup: svg.outerHTML, height };
}
