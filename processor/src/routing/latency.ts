const KEPT_SAMPLES = 100;
const SAMPLES_FOR_P95 = 20;
/** How much of the way to the newest percentile the damped one moves with each sample. */
const DAMPING = 0.1;

/** One target's recent times to first output. Percentiles are worked out only when someone asks. */
export class Latency {
  readonly #samples: number[] = [];
  #count = 0;
  #countWhenSorted = 0;
  #p95Ms = 0;
  #dampedMs: number | undefined;

  record(elapsedMs: number): void {
    this.#samples[this.#count++ % KEPT_SAMPLES] = elapsedMs;
  }

  get p95Ms(): number | undefined {
    this.#refresh();
    return this.#count < SAMPLES_FOR_P95 ? undefined : this.#p95Ms;
  }

  /** The 75th percentile, smoothed. */
  get dampedMs(): number | undefined {
    this.#refresh();
    return this.#dampedMs;
  }

  #refresh(): void {
    const fresh = this.#count - this.#countWhenSorted;
    if (fresh < (this.#count <= SAMPLES_FOR_P95 ? 1 : 5)) return;
    const sorted = Float64Array.from(this.#samples).sort();
    const percentile = (share: number): number => sorted[Math.ceil(share * sorted.length) - 1] ?? 0;
    const p75Ms = percentile(0.75);
    this.#p95Ms = percentile(0.95);
    this.#dampedMs = p75Ms + ((this.#dampedMs ?? p75Ms) - p75Ms) * (1 - DAMPING) ** fresh;
    this.#countWhenSorted = this.#count;
  }
}
