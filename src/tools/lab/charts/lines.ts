import { figure } from '../format.js';
import type { LineChart } from './chart.js';
import { peakOf } from './curve.js';
import { type Drawing, legend, PAD, span, tag, text, ticks, timeAxis, widthOf } from './svg.js';

const PLOT_HEIGHT = 190;

export function drawLines(chart: LineChart, top: number, width: number): Drawing {
  const { series, limit } = chart;
  const points = series.flatMap((line) => line.points);
  const levels = ticks(Math.max(limit ?? 0, peakOf(points)), 5);
  const highest = levels.at(-1)!;

  const names = series.map(({ label, tone, points: own }) => {
    return { label: `${label}: peak ${figure(peakOf(own))}`, tone };
  });
  const key = legend(names, top, width);
  const plot = {
    left: PAD + widthOf(figure(highest), 12) + 10,
    right: width - PAD,
    top: key.bottom + 28,
    bottom: key.bottom + 28 + PLOT_HEIGHT,
  };
  const axis = timeAxis(plot, Math.max(...points.map(([seconds]) => seconds)), chart.xLabel);
  const yOf = (value: number): number => plot.bottom - (PLOT_HEIGHT * value) / highest;
  const across = (value: number, style: string): string =>
    tag('path', { d: `M${plot.left} ${yOf(value).toFixed(1)}H${plot.right}`, class: style });

  const grid = levels.map(
    (value) =>
      across(value, 'grid') + text(plot.left - 8, yOf(value) + 4, figure(value), 'note end'),
  );
  const lines = series.map(({ tone, points: own }) => {
    const path = own.map(([x, y]) => `${axis.xOf(x).toFixed(1)},${yOf(y).toFixed(1)}`);
    return tag('polyline', { points: path.join(' '), class: `line ${tone}` });
  });
  const parts = [
    key.markup,
    chart.span && span(plot, axis.xOf(chart.span.from), axis.xOf(chart.span.to), chart.span.label),
    ...grid,
    axis.markup,
    ...lines,
  ];
  if (limit !== undefined) {
    const label = `failure above ${figure(limit)}`;
    parts.push(across(limit, 'rule'), text(plot.left + 4, yOf(limit) - 6, label, 'note halo'));
  }
  return { markup: parts.join(''), bottom: axis.bottom };
}
