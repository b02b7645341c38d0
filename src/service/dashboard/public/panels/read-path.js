import { drawChart } from '../chart.js';
import { bar, element, figure, fill, shape } from '../dom.js';
import { count, percent } from '../format.js';

const LAYERS = Object.entries({
  local: 'Local cache',
  redis: 'Redis',
  absent: 'Absent marker',
  bloom: 'Bloom filter',
  origin: 'MySQL',
  stale: 'Stale copy',
  failed: 'Failed',
});

/** In the units of the drawing's viewBox. */
const FLOW = { column: 100, height: 120, stream: 60, thinnest: 1.2 };

export function showReadPath({ reads: { perSecond } }, timeline) {
  fill(
    'read-totals',
    figure('reads/s', count(perSecond.count)),
    figure('hit rate', percent(perSecond.hitRate)),
    figure('strong/s', count(perSecond.strong)),
    figure('throttled/s', count(perSecond.throttled)),
  );
  fill('flow', ...branches(perSecond.layers));
  fill('layers', ...LAYERS.map(([name, title]) => layer(name, title, perSecond.layers[name])));
  drawChart('reads-chart', timeline, {
    label: 'Reads per second, by layer',
    format: count,
    series: LAYERS.map(([name], index) => ({
      className: name,
      floorOf: (stats) => answeredByFirst(index, stats),
      valueOf: (stats) => answeredByFirst(index + 1, stats),
    })),
  });
}

function answeredByFirst(layers, { reads }) {
  return LAYERS.slice(0, layers).reduce(
    (sum, [name]) => sum + reads.perSecond.layers[name].count,
    0,
  );
}

function layer(name, title, { count: reads, share }) {
  return element(
    'li',
    reads > 0 ? name : `${name} unused`,
    element('span', 'name', title),
    element('strong', '', percent(share)),
    element('span', 'note', `${count(reads)}/s`),
    bar(share ?? 0),
  );
}

/** All reads enter at the left as one stream, and each layer peels off the share that it answers. */
function branches(layers) {
  const widths = LAYERS.map(([name]) => {
    const { share } = layers[name];
    return share ? Math.max(FLOW.thinnest, share * FLOW.stream) : 0;
  });
  return LAYERS.flatMap(([name], index) => {
    const width = widths[index];
    if (width === 0) return [];
    const top = widths.slice(index + 1).reduce((sum, later) => sum + later, 0);
    const bottom = top + width;
    const left = (index + 0.5) * FLOW.column - width / 3;
    const right = left + (width * 2) / 3;
    const [bendX, bendY] = [left - 26, Math.min(FLOW.height, bottom + 44)];
    const d = `M0,${top} H${bendX} Q${right},${top} ${right},${bendY} V${FLOW.height}
      H${left} V${bendY} Q${left},${bottom} ${bendX},${bottom} H0 Z`;
    return shape('path', { class: name, d });
  });
}
