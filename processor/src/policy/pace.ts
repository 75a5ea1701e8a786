import { setImmediate } from "node:timers/promises";
import type { Clock } from "../base/clock.ts";

const TURN_MS = 5;

/** Lets long work share its thread with the streams on it, and stops that work once nobody waits for it. */
export class Pace {
  readonly #clock: Clock;
  #turnEndsAt: number;
  #stopper: AbortController | undefined;
  #stopped = false;

  constructor(clock: Clock) {
    this.#clock = clock;
    this.#turnEndsAt = clock.monotonic() + TURN_MS;
  }

  get isDue(): boolean {
    return this.#clock.monotonic() >= this.#turnEndsAt;
  }

  /** For work that goes on elsewhere. It is made on demand, as signals are slow. */
  get signal(): AbortSignal {
    this.#stopper ??= new AbortController();
    if (this.#stopped) this.#stopper.abort();
    return this.#stopper.signal;
  }

  /** Rejects if the work has been stopped. */
  async rest(): Promise<void> {
    await setImmediate();
    if (this.#stopped) throw new Error("the work was stopped");
    this.#turnEndsAt = this.#clock.monotonic() + TURN_MS;
  }

  async run<T>(steps: Generator<void, T>): Promise<T> {
    for (;;) {
      const step = steps.next();
      if (step.done) return step.value;
      if (this.isDue) await this.rest();
    }
  }

  stop(): void {
    this.#stopped = true;
    this.#stopper?.abort();
  }
}
