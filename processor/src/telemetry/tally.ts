/**
 * Counts by label, in plain numbers. prom-client validates and hashes the labels at each use, which a call cannot
 * afford twenty times over, so it gets the sums only when they are scraped.
 */

export interface Metric<Labels extends readonly string[] = readonly string[]> {
  readonly name: string;
  readonly help: string;
  readonly type: "counter" | "gauge" | "histogram";
  readonly labels: Labels;
  /** A histogram's upper bounds, rising. */
  readonly buckets?: readonly number[];
  /** How the workers' gauges make one. Default: their sum. */
  readonly overWorkers?: "max" | "min";
}

export interface Series {
  readonly metric: string;
  readonly labels: readonly string[];
  /** The sum of what was added. For a histogram, each bucket's own count follows, and last what was above them all. */
  readonly values: number[];
}

/** One level for each label, so that finding a series builds no key. */
interface Branch {
  next?: Map<string, Branch>;
  series?: Series;
}

export class Tally {
  #root: Branch = {};
  #series: Series[] = [];

  get series(): readonly Series[] {
    return this.#series;
  }

  /** Adds to a counter or a gauge, or makes an observation in a histogram. */
  add<Labels extends readonly string[]>(
    { name, buckets }: Metric<Labels>,
    amount: number,
    ...labels: { [Position in keyof Labels]: string }
  ): void {
    const values = this.#valuesOf(name, labels, buckets ? buckets.length + 2 : 1);
    increase(values, 0, amount);
    if (!buckets) return;
    let bucket = 0;
    while (amount > (buckets[bucket] ?? Infinity)) bucket++;
    increase(values, bucket + 1, 1);
  }

  /** Hands over what was counted since the last time. */
  take(): Series[] {
    const taken = this.#series;
    this.#root = {};
    this.#series = [];
    return taken;
  }

  merge(taken: readonly Series[]): void {
    for (const { metric, labels, values } of taken) {
      const sums = this.#valuesOf(metric, labels, values.length);
      for (const [index, value] of values.entries()) increase(sums, index, value);
    }
  }

  #valuesOf(metric: string, labels: readonly string[], length: number): number[] {
    let branch = descend(this.#root, metric);
    for (const label of labels) branch = descend(branch, label);
    if (!branch.series) {
      branch.series = { metric, labels, values: Array.from({ length }, () => 0) };
      this.#series.push(branch.series);
    }
    return branch.series.values;
  }
}

function descend(branch: Branch, label: string): Branch {
  branch.next ??= new Map();
  let child = branch.next.get(label);
  if (!child) {
    child = { next: undefined, series: undefined };
    branch.next.set(label, child);
  }
  return child;
}

function increase(values: number[], index: number, amount: number): void {
  values[index] = (values[index] ?? 0) + amount;
}
