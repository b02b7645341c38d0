import fc from 'fast-check';
import { checkOf } from '../drill.js';
import { mostInAnySecond } from '../../rig/query-log.js';
import { seriesOf, tabulate } from './chart.js';
import { peakOf, perSecond } from './curve.js';
import { renderChart } from './render-chart.js';

const eventsAt = (times) => times.toSorted((a, b) => a - b).map((atMs) => ({ atMs }));

it('peaks at the busiest second, whatever the step and wherever the events lie', () => {
  const times = fc.array(fc.integer({ min: -1000, max: 6000 }), { size: 'large' });
  fc.assert(
    fc.property(times, fc.integer({ min: 50, max: 2000 }), (all, stepMs) => {
      const curve = perSecond(eventsAt(all), { fromMs: 0, forMs: 4000, stepMs });
      expect(peakOf(curve)).toBe(mostInAnySecond(eventsAt(all)));
    }),
  );
});

it('falls to zero a second after the last event', () => {
  const curve = perSecond(eventsAt([400, 500]), { fromMs: 0, forMs: 2000, stepMs: 500 });
  expect(curve.map(([, value]) => value)).toEqual([0, 2, 2, 0, 0]);
});

it('gives the chart, the table and the check one peak for a short burst', () => {
  // Counted in steps of 200 ms and multiplied by five, this would be drawn as 1,000.
  const burst = eventsAt([...Array(200).fill(1100), ...Array(400).keys()].map((n) => n * 2.5));
  const trial = { label: 'Off', loads: perSecond(burst, { fromMs: 0, forMs: 4000, stepMs: 200 }) };
  const words = { figure: 'Loads', defence: 'jitter', failure: String };
  const check = checkOf(trial, trial, 'loads', { ...words, limit: 150 });
  const titles = { name: '', title: '', subtitle: '', xLabel: '' };
  const series = seriesOf([trial], 'loads');
  const svg = renderChart({ kind: 'lines', ...titles, series, limit: check.limit });

  expect(tabulate([trial], { loads: 'Loads' }).rows[0].values).toEqual([400]);
  expect(check.off.value).toBe(400);
  expect(svg).toContain('Off: peak 400');
  expect(svg).toContain('failure above 150');
});
