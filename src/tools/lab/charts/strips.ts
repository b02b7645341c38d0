import type { StripChart, Tone } from './chart.js';
import { type Drawing, legend, PAD, span, tag, text, timeAxis } from './svg.js';

const STRIP_STEP = 46;
const MARK_HEIGHT = 18;

export function drawStrips(chart: StripChart, top: number, width: number): Drawing {
  const marks = chart.strips.flatMap((strip) => strip.marks);
  const used = Object.entries(chart.legend)
    .map(([tone, label]) => ({ tone: tone as Tone, label }))
    .filter(({ tone }) => marks.some((mark) => mark.tone === tone));
  const key = legend(used, top, width);
  const plotTop = key.bottom + 28;
  const bottom = plotTop + chart.strips.length * STRIP_STEP + 4;
  const plot = { left: PAD, right: width - PAD, top: plotTop, bottom };
  const axis = timeAxis(plot, Math.max(...marks.map(({ seconds }) => seconds)), chart.xLabel);

  const strips = chart.strips.map((strip, n) => {
    const y = plotTop + n * STRIP_STEP;
    const track = { y: y + 22, height: MARK_HEIGHT };
    // One path for each colour keeps the file small.
    const paths = used.map(({ tone }) => {
      const strokes = strip.marks
        .filter((mark) => mark.tone === tone)
        .map(
          ({ seconds }) => `M${axis.xOf(seconds).toFixed(1)} ${track.y.toFixed(1)}v${MARK_HEIGHT}`,
        );
      return tag('path', { d: strokes.join(''), class: tone, 'stroke-width': width / 220 });
    });
    const ground = tag('rect', { ...track, x: PAD, width: width - 2 * PAD, class: 'band' });
    return text(PAD, y + 16, strip.label, 'label halo') + ground + paths.join('');
  });
  const x = axis.xOf(chart.moment.seconds);
  const parts = [key.markup, span(plot, x, x, chart.moment.label), ...strips, axis.markup];
  return { markup: parts.join(''), bottom: axis.bottom };
}
