import { escape, figure } from '../format.js';
import type { Tone } from './chart.js';

export const PAD = 20;
/** Nothing can measure text here. No usual sans-serif font is wider than this, on average. */
const EMS_PER_CHARACTER = 0.56;

/** Part of a chart, and where it ends. */
export interface Drawing {
  markup: string;
  bottom: number;
}

export function tag(name: string, attributes: Record<string, string | number>, inner = ''): string {
  const pairs = Object.entries(attributes).map(([key, value]) => {
    return ` ${key}="${typeof value === 'number' ? Number(value.toFixed(1)) : escape(value)}"`;
  });
  return `<${name}${pairs.join('')}${inner ? `>${inner}</${name}>` : '/>'}\n`;
}

export function text(x: number, y: number, content: string, style: string): string {
  return tag('text', { x, y, class: style }, escape(content));
}

export function widthOf(content: string, fontSize: number): number {
  return content.length * fontSize * EMS_PER_CHARACTER;
}

/** Text that wraps, from `top` down. */
export function paragraph(
  content: string,
  box: { x: number; top: number; width: number },
  fontSize: number,
  style: string,
): Drawing {
  const lines: string[] = [];
  for (const word of content.split(' ')) {
    const longer = `${lines.at(-1)} ${word}`;
    if (lines.length > 0 && widthOf(longer, fontSize) <= box.width)
      lines[lines.length - 1] = longer;
    else lines.push(word);
  }
  const step = fontSize * 1.35;
  return {
    markup: lines
      .map((line, n) => text(box.x, box.top + fontSize + n * step, line, style))
      .join(''),
    bottom: box.top + lines.length * step,
  };
}

export function legend(
  items: { label: string; tone: Tone }[],
  top: number,
  width: number,
): Drawing {
  let [x, y] = [PAD, top];
  const entries = items.map(({ label, tone }) => {
    const length = 18 + widthOf(label, 13);
    if (x > PAD && x + length > width - PAD) [x, y] = [PAD, y + 20];
    const swatch = tag('rect', { x, y, width: 12, height: 12, rx: 3, class: `mark ${tone}` });
    const entry = swatch + text(x + 18, y + 11, label, 'label');
    x += length + 16;
    return entry;
  });
  return { markup: entries.join(''), bottom: y + 14 };
}

/** Round values from 0, about `count` of them, that reach `most`. */
export function ticks(most: number, count: number): number[] {
  const rough = (most || 1) / count;
  const power = 10 ** Math.floor(Math.log10(rough));
  const step = [1, 2, 5, 10].find((factor) => factor * power >= rough)! * power;
  return Array.from({ length: Math.ceil((most || 1) / step) + 1 }, (_, n) => n * step);
}

export interface Plot {
  left: number;
  right: number;
  top: number;
  bottom: number;
}

/** The time axis under a plot, and where it puts a moment. */
export function timeAxis(
  { left, right, bottom }: Plot,
  seconds: number,
  label: string,
): Drawing & { xOf(this: void, seconds: number): number } {
  const xOf = (moment: number): number => left + ((right - left) * moment) / seconds;
  const marks = ticks(seconds, (right - left) / 70)
    .filter((tick) => tick <= seconds)
    .map((tick) => text(xOf(tick), bottom + 18, figure(tick), 'note middle'));
  const line = tag('path', { d: `M${left} ${bottom}H${right}`, class: 'axis' });
  const caption = text((left + right) / 2, bottom + 36, label, 'note middle');
  return { markup: line + marks.join('') + caption, bottom: bottom + 38, xOf };
}

/** Shades a stretch of time, or marks a moment, and names it above the plot. */
export function span({ top, bottom }: Plot, from: number, to: number, label: string): string {
  const shape =
    to > from
      ? tag('rect', { x: from, y: top, width: to - from, height: bottom - top, class: 'band' })
      : tag('path', { d: `M${from.toFixed(1)} ${top}V${bottom}`, class: 'rule' });
  return shape + text((from + to) / 2, top - 6, label, 'note middle');
}
