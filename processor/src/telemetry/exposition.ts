import { AggregatorRegistry, prometheusContentType } from "prom-client";
import { METRICS } from "./metrics.ts";
import type { Metric, Series } from "./tally.ts";

interface Sample {
  readonly metricName?: string;
  readonly labels: Readonly<Record<string, string | number | undefined>>;
  readonly value: number;
}

export const CONTENT_TYPE: string = prometheusContentType;

/** Prometheus's text for what several processes report, each series combined over them. */
export function expose(reports: readonly (readonly Series[])[]): Promise<string> {
  const byMetric = Map.groupBy(reports.flat(), (series) => series.metric);
  const families = Object.values<Metric>(METRICS).map((metric) => ({
    name: metric.name,
    help: metric.help,
    type: metric.type,
    aggregator: metric.overWorkers ?? "sum",
    values: (byMetric.get(metric.name) ?? []).flatMap((series) => samplesOf(metric, series)),
  }));
  return AggregatorRegistry.aggregate([families]).metrics();
}

function samplesOf({ name, labels: names, buckets }: Metric, series: Series): Sample[] {
  const labels = Object.fromEntries(names.map((label, position) => [label, series.labels[position]]));
  const [sum = 0, ...counts] = series.values;
  if (!buckets) return [{ labels, value: sum }];
  let total = 0;
  return [
    ...counts.map((count, bucket) => ({
      metricName: `${name}_bucket`,
      labels: { ...labels, le: buckets[bucket] ?? "+Inf" },
      value: (total += count),
    })),
    { metricName: `${name}_sum`, labels, value: sum },
    { metricName: `${name}_count`, labels, value: total },
  ];
}
