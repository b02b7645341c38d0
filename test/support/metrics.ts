/** Prometheus's text format, as `{ 'name{label="value"}': number }` without the `breakwater_`. */
export function parseMetrics(text: string): Record<string, number> {
  const samples = [...text.matchAll(/^breakwater_(.+) (\S+)$/gm)];
  return Object.fromEntries(samples.map(([, series, value]) => [series, Number(value)]));
}
