/** A histogram's counts as plain numbers. prom-client's own would hash its labels at each observation. */
import type { Metric, MetricValueWithName } from "prom-client";

export type Labels = Record<string, string>;

export class Distribution {
  /** One for each bound, and a last one for what is past them all. They are not cumulative. */
  private readonly counts: number[];
  private milliseconds = 0;

  /** The bounds are in seconds, and rise. */
  constructor(private readonly bounds: readonly number[]) {
    this.counts = [...bounds.map(() => 0), 0];
  }

  observe(milliseconds: number): void {
    const seconds = milliseconds / 1000;
    let i = 0;
    while (i < this.bounds.length && seconds > this.bounds[i]!) i++;
    this.counts[i]!++;
    this.milliseconds += milliseconds;
  }

  /** Adds another's observations, which have the same bounds. */
  include(other: Distribution): void {
    for (const [i, count] of other.counts.entries()) this.counts[i]! += count;
    this.milliseconds += other.milliseconds;
  }

  samples(name: string, labels: Labels): MetricValueWithName<string>[] {
    let total = 0;
    const buckets = this.counts.map((count, i) => ({
      metricName: `${name}_bucket`,
      labels: { le: this.bounds[i] ?? "+Inf", ...labels },
      value: (total += count),
    }));
    return [
      ...buckets,
      { metricName: `${name}_sum`, labels, value: this.milliseconds / 1000 },
      { metricName: `${name}_count`, labels, value: total },
    ];
  }
}

/** A registry asks a metric only for its name and `get`. */
export function histogramOf(name: string, help: string, series: [Labels, Distribution][]): Metric {
  const values = series.flatMap(([labels, distribution]) => distribution.samples(name, labels));
  return { name, get: async () => ({ name, help, type: "histogram", values }) } as unknown as Metric;
}
