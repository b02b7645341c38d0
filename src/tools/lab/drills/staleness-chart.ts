import type { StripChart, Tone } from '../charts/chart.js';
import type { Trial } from '../lab.js';
import { BOUND_MS, type Sighting, type Staleness } from '../../scenarios/index.js';

const TONES: Record<Sighting['saw'], Tone> = {
  old: 'off',
  marked: 'partial',
  error: 'partial',
  new: 'on',
};

export const STALENESS_COLUMNS = {
  lastOldMs: 'Last old answer, ms',
  readsPastBound: 'Reads past the bound',
  oldPastBound: 'Old ones among them',
};

export function stalenessTone({ oldPastBound }: Staleness): Tone {
  return oldPastBound > 0 ? 'off' : 'on';
}

/** What each read saw in the seconds after a write. */
export function stalenessChart(
  name: string,
  title: string,
  trials: Trial<Staleness>[],
): StripChart {
  return {
    kind: 'strips',
    name,
    title,
    subtitle: 'Each mark is one read. An old value to the right of the dashed line is the failure.',
    xLabel: 'seconds after the commit',
    legend: { off: 'Old value, unmarked', partial: 'Marked stale, or an error', on: 'New value' },
    strips: trials.map(({ label, sightings }) => ({
      label,
      marks: sightings.map(({ afterMs, saw }) => ({ seconds: afterMs / 1000, tone: TONES[saw] })),
    })),
    moment: { label: 'staleness bound', seconds: BOUND_MS / 1000 },
  };
}
