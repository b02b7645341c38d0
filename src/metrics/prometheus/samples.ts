import type { Readings } from '../instruments.js';

export interface Sample {
  labels: Record<string, string>;
  value: number;
}

/** A name that ends in `_total` is a counter, and any other a gauge. */
export interface Series {
  name: string;
  help: string;
  samples(this: void, readings: Readings): Sample[];
}

export function series(name: string, help: string, samples: Series['samples']): Series {
  return { name, help, samples };
}

/** No sample for a part that is switched off. */
export function one(value: number | boolean | undefined): Sample[] {
  return value === undefined ? [] : [{ labels: {}, value: Number(value) }];
}

/** One sample for each entry, with its key as the label. */
export function by(label: string, values: Record<string, number> = {}): Sample[] {
  return Object.entries(values).map(([key, value]) => ({ labels: { [label]: key }, value }));
}

/** The samples of each named part, with its name as a further label. */
export function each<Part>(
  label: string,
  parts: Record<string, Part>,
  samples: (part: Part) => Sample[],
): Sample[] {
  return Object.entries(parts).flatMap(([name, part]) =>
    samples(part).map(({ labels, value }) => ({ labels: { [label]: name, ...labels }, value })),
  );
}
