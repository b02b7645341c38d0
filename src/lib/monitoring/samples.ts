type Value = number | boolean | undefined;

export interface Sample {
  labels: Record<string, string>;
  value: number;
}

/** A name that ends in `_total` is a counter, and any other a gauge. */
export interface Series {
  name: string;
  help: string;
  samples(this: void): Sample[];
}

export function series(name: string, help: string, samples: Series['samples']): Series {
  return { name, help, samples };
}

/** No sample for a part that is switched off. */
export function one(value: Value): Sample[] {
  return value === undefined ? [] : [{ labels: {}, value: Number(value) }];
}

export function seconds(ms: number | undefined): Sample[] {
  return one(ms === undefined ? ms : ms / 1000);
}

/** One sample for each entry, with its key as the label. */
export function by(label: string, values: Record<string, Value> = {}): Sample[] {
  return each(label, values, one);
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
