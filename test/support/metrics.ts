/** Prometheus's text format, as `{ 'name{label="value"}': number }` without the `breakwater_`. */
export function parseMetrics(text: string): Record<string, number> {
  const samples = [...text.matchAll(/^breakwater_(.+) (\S+)$/gm)];
  return Object.fromEntries(samples.map(([, series, value]) => [series, Number(value)]));
}

/** How often the app has refused something for this reason. */
export async function refusals(app: { reader }, reason: string): Promise<number> {
  const { text } = await app.reader.get('/metrics').expect(200);
  return parseMetrics(text)[`http_refusals_total{reason="${reason}"}`];
}
