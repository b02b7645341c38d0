import type { Sample, Series } from './samples.js';

/**
 * A series in the shape that prom-client's registry expects of a metric. The library already keeps
 * the counts, so it has no use for prom-client's own classes, and does not import that package.
 */
export class ScrapedMetric {
  /**
   * Not readonly, because a registry in OpenMetrics format removes `_total` from a counter's name.
   */
  name: string;
  readonly help: string;
  readonly type: 'counter' | 'gauge';
  readonly aggregator = 'sum';

  constructor(private readonly series: Series) {
    this.name = `breakwater_${series.name}`;
    this.help = series.help;
    this.type = series.name.endsWith('_total') ? 'counter' : 'gauge';
  }

  get(): Pick<this, 'name' | 'help' | 'type' | 'aggregator'> & { values: Sample[] } {
    const { name, help, type, aggregator } = this;
    return { name, help, type, aggregator, values: this.series.samples() };
  }

  /** `resetMetrics()` calls this. The counts belong to the library, so they stay. */
  reset(): void {}
}
