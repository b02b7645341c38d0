import { element, fill, shape } from './dom.js';
import { cutOff } from './stores.js';
import { SPAN_MS } from './timeline.js';

/**
 * Draws the last minute. Each of `series` is `{ className, valueOf }`, and with `floorOf` it is an
 * area above that floor. `limit` is a dashed line, `{ value, label }`, that is always in view.
 *
 * The plot holds no text, since events can be close together. A legend below it names the marks.
 */
export function drawChart(id, timeline, { label, series, format, limit }) {
  const values = series.flatMap(({ valueOf }) => timeline.runs(valueOf).flat());
  const top = roundUp(Math.max(limit?.value ?? 0, ...values.map(({ value }) => value)) || 1);
  const point = (x, value) => `${x * 100},${100 - (value / top) * 100}`;

  const paths = series.flatMap(({ className, valueOf, floorOf }) =>
    timeline
      .runs((stats) => (valueOf(stats) === null ? null : stats))
      .map((run) => {
        const edge = (heightOf) => run.map(({ x, value }) => point(x, heightOf(value)));
        const points = floorOf ? [...edge(valueOf), ...edge(floorOf).reverse()] : edge(valueOf);
        return shape(floorOf ? 'polygon' : 'polyline', {
          class: className,
          points: points.join(' '),
        });
      }),
  );
  const box = { viewBox: '0 0 100 100', preserveAspectRatio: 'none' };
  const marks = [
    ...(limit ? [limitLine(limit, top)] : []),
    ...outages(timeline),
    ...flushes(timeline),
  ];
  const plot = element(
    'div',
    'plot',
    shape('svg', { ...box, role: 'img', 'aria-label': `${label}, over the last minute` }, ...paths),
    ...marks.map(draw),
  );
  const axis = (className, ...labels) =>
    element('div', className, ...labels.map((text) => element('span', '', text)));
  fill(
    id,
    axis('y-axis', format(top), format(top / 2), '0'),
    plot,
    axis('x-axis', `${SPAN_MS / 1000} s ago`, label, 'now'),
    legend(marks),
  );
}

// A mark is `{ label, className, place }`. `place` holds its `left`, `width` or `top`, from 0 to 1.

function limitLine({ value, label }, top) {
  return { label, className: 'limit', place: { top: 1 - value / top } };
}

/** A band for each time that a store was away, for the whole fleet or for a part of it. */
function outages(timeline) {
  const kinds = ['MySQL', 'Redis'].flatMap((store) => [
    { store, extent: 'all', label: `${store} away` },
    { store, extent: 'some', label: `${store} partly away` },
  ]);
  return kinds.flatMap(({ store, extent, label }) =>
    timeline
      .runs((stats) => cutOff(stats)[store] === extent || null)
      .filter((run) => run.at(-1).x > 0)
      .map((run) => {
        const left = Math.max(0, run[0].x);
        const className = `outage of-${store.toLowerCase()} for-${extent}`;
        return { label, className, place: { left, width: run.at(-1).x - left } };
      }),
  );
}

function flushes(timeline) {
  return timeline
    .flushes()
    .map((left) => ({ label: 'Redis flushed', className: 'flush', place: { left } }));
}

function draw({ className, place }) {
  const node = element('div', className);
  for (const [side, fraction] of Object.entries(place)) node.style[side] = `${fraction * 100}%`;
  return node;
}

function legend(marks) {
  const kinds = new Map(marks.map(({ label, className }) => [label, className]));
  const entry = ([label, className]) =>
    element('li', '', element('span', 'swatch', element('span', className)), label);
  return element('ul', 'legend', ...[...kinds].map(entry));
}

/** To a number whose half also reads well on an axis. */
function roundUp(value) {
  const power = 10 ** Math.floor(Math.log10(value));
  return [1, 2, 3, 4, 6, 8, 10].find((step) => step * power >= value) * power;
}
