import { type Curve, type Measure, peakOf } from './curve.js';

/** The colour of a variant: with no defence, with part of it, or with all of it. */
export type Tone = 'off' | 'partial' | 'on';

export interface Row {
  label: string;
  tone: Tone;
  values: number[];
  /** What the row's defence changed, compared with the row above. */
  note?: string;
}

export interface Table {
  columns: string[];
  rows: Row[];
}

interface Titled {
  /** Its file's name. */
  name: string;
  title: string;
  subtitle: string;
}

export interface BarChart extends Titled, Table {
  kind: 'bars';
  /** The columns count the same thing. Otherwise each has its own scale. */
  oneScale?: boolean;
}

export interface LineChart extends Titled {
  kind: 'lines';
  xLabel: string;
  series: { label: string; tone: Tone; points: Curve }[];
  /** The limit of the check that judges these lines' peaks. */
  limit?: number;
  /** A stretch of time, or a moment. */
  span?: { label: string; from: number; to: number };
}

/** One mark for each answer, along the time at which it was asked for. */
export interface StripChart extends Titled {
  kind: 'strips';
  xLabel: string;
  legend: Record<Tone, string>;
  strips: { label: string; marks: { seconds: number; tone: Tone }[] }[];
  moment: { label: string; seconds: number };
}

export type Chart = BarChart | LineChart | StripChart;

/** The first variant has no defence, and the last has all of it. */
function toneOf(index: number, count: number): Tone {
  if (index === 0) return 'off';
  return index === count - 1 ? 'on' : 'partial';
}

/** A row for each trial, and a column for each of the figures named. */
export function tabulate<Key extends string>(
  trials: (Record<NoInfer<Key>, Measure> & { label: string; tone?: Tone; note?: string })[],
  columns: Record<Key, string>,
): Table {
  const keys = Object.keys(columns) as Key[];
  return {
    columns: Object.values(columns),
    rows: trials.map((trial, index) => ({
      label: trial.label,
      tone: trial.tone ?? toneOf(index, trials.length),
      values: keys.map((key) => peakOf(trial[key])),
      note: trial.note,
    })),
  };
}

/** A line for each trial. */
export function seriesOf<Key extends string>(
  trials: (Record<NoInfer<Key>, Curve> & { label: string })[],
  key: Key,
): LineChart['series'] {
  return trials.map((trial, index) => ({
    label: trial.label,
    tone: toneOf(index, trials.length),
    points: trial[key],
  }));
}
