import { figure } from '../format.js';
import type { BarChart } from './chart.js';
import { type Drawing, PAD, paragraph, tag, text, widthOf } from './svg.js';

const GAP = 14;
const BAR_HEIGHT = 14;
const LABEL_WIDTH = 215;

/** A table of bars. Labels go above them when there is no room. */
export function drawBars(
  { columns, rows, oneScale }: BarChart,
  top: number,
  width: number,
): Drawing {
  const stacked = width < 600;
  const left = stacked ? PAD : PAD + LABEL_WIDTH;
  const step = (width - PAD - left + GAP) / columns.length;
  const heads = columns.map((column, n) =>
    paragraph(column, { x: left + n * step, top, width: step - GAP }, 12, 'note strong'),
  );
  const scales = columns.map((_, n) => {
    const values = rows.flatMap((row) => (oneScale ? row.values : row.values[n]!));
    const room = step - GAP - 8 - Math.max(...values.map((value) => widthOf(figure(value), 13)));
    return room / (Math.max(...values) || 1);
  });

  let y = Math.max(...heads.map(({ bottom }) => bottom)) + 4;
  const body = rows.map(({ label, tone, values, note }) => {
    const rule = tag('path', { d: `M${PAD} ${y.toFixed(1)}H${width - PAD}`, class: 'grid' });
    const box = { x: PAD, top: y + 8, width: stacked ? width - 2 * PAD : LABEL_WIDTH - GAP };
    const name = paragraph(label, box, 13, 'label');
    const remark = note ? paragraph(note, { ...box, top: name.bottom }, 12, 'note') : undefined;
    const textBottom = (remark ?? name).bottom;
    const barTop = stacked ? textBottom + 4 : (box.top + textBottom - BAR_HEIGHT) / 2;
    const bars = values.map((value, n) => {
      const x = left + n * step;
      // Anything above zero stays visible.
      const length = value > 0 ? Math.max(2, value * scales[n]!) : 0;
      const bar = { x, y: barTop, width: length, height: BAR_HEIGHT, rx: 2, class: `mark ${tone}` };
      return (
        tag('rect', bar) + text(x + length + (length && 5), barTop + 12, figure(value), 'label')
      );
    });
    y = Math.max(textBottom, barTop + BAR_HEIGHT) + 8;
    return rule + name.markup + (remark?.markup ?? '') + bars.join('');
  });
  return { markup: [...heads.map(({ markup }) => markup), ...body].join(''), bottom: y - 8 };
}
