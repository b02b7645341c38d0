/** The colour of a variant: with no defence, with part of it, or with all of it. */
export type Tone = 'off' | 'partial' | 'on';

export interface Row {
  label: string;
  tone: Tone;
  values: number[];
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

export type Point = [seconds: number, value: number];

export interface LineChart extends Titled {
  kind: 'lines';
  xLabel: string;
  series: { label: string; tone: Tone; points: Point[] }[];
  /** A level to compare with. */
  level?: { label: string; value: number };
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
export function toneOf(index: number, count: number): Tone {
  if (index === 0) return 'off';
  return index === count - 1 ? 'on' : 'partial';
}

/** A row for each trial, and a column for each of the figures named. */
export function tabulate<Key extends string>(
  trials: (Record<NoInfer<Key>, number> & { label: string; tone?: Tone; note?: string })[],
  columns: Record<Key, string>,
): Table {
  const keys = Object.keys(columns) as Key[];
  return {
    columns: Object.values(columns),
    rows: trials.map((trial, index) => ({
      label: trial.label,
      tone: trial.tone ?? toneOf(index, trials.length),
      values: keys.map((key) => trial[key]),
      note: trial.note,
    })),
  };
}

/** Events per second, counted in steps of `stepMs` and placed at each step's middle. */
export function rateOverTime(
  events: { atMs: number }[],
  { fromMs, forMs, stepMs }: { fromMs: number; forMs: number; stepMs: number },
): Point[] {
  const counts = Array.from({ length: Math.ceil(forMs / stepMs) }, () => 0);
  for (const { atMs } of events) {
    const step = Math.floor((atMs - fromMs) / stepMs);
    if (step >= 0 && step < counts.length) counts[step]!++;
  }
  return counts.map((count, step) => [((step + 0.5) * stepMs) / 1000, (count * 1000) / stepMs]);
}
