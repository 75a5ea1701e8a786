const SLICES = 10;

/** A sum over a sliding window, which forgets a tenth of the window at a time. */
export class RecentSum {
  readonly #slices = new Float64Array(SLICES);
  #newest = 0;
  #sum = 0;

  add(amount: number, nowMs: number, windowMs: number): void {
    this.#slide(nowMs, windowMs);
    const slot = this.#newest % SLICES;
    this.#slices[slot] = (this.#slices[slot] ?? 0) + amount;
    this.#sum += amount;
  }

  read(nowMs: number, windowMs: number): number {
    this.#slide(nowMs, windowMs);
    return this.#sum;
  }

  clear(): void {
    this.#slices.fill(0);
    this.#sum = 0;
  }

  #slide(nowMs: number, windowMs: number): void {
    const current = Math.floor((nowMs * SLICES) / windowMs);
    // Slices are numbered anew, and so seem to jump, when a reload changes the window.
    if (current < this.#newest || current >= this.#newest + SLICES) this.clear();
    else {
      for (let slice = this.#newest + 1; slice <= current; slice++) {
        this.#sum -= this.#slices[slice % SLICES] ?? 0;
        this.#slices[slice % SLICES] = 0;
      }
    }
    this.#newest = current;
  }
}

const LOAD_WINDOW_MS = 10_000;

/** Keeps extra attempts, such as retries, to a share of the ordinary ones. */
export class ExtraLoad {
  readonly #ordinary = new RecentSum();
  readonly #extra = new RecentSum();

  earn(nowMs: number): void {
    this.#ordinary.add(1, nowMs, LOAD_WINDOW_MS);
  }

  spend(nowMs: number, share: number, floor: number): boolean {
    const allowed = floor + share * this.#ordinary.read(nowMs, LOAD_WINDOW_MS);
    if (this.#extra.read(nowMs, LOAD_WINDOW_MS) >= allowed) return false;
    this.#extra.add(1, nowMs, LOAD_WINDOW_MS);
    return true;
  }
}
