import { setImmediate as turn } from "node:timers/promises";
import type { Clock } from "../../processor/src/base/clock.ts";

/** A clock that moves only when a test moves it. */
export class VirtualClock implements Clock {
  #now: number;
  #timers = new Set<{ at: number; action: () => void }>();

  constructor(start: string | number = "2026-03-15T12:00:00Z") {
    this.#now = new Date(start).getTime();
  }

  now() {
    return this.#now;
  }

  monotonic() {
    return this.#now;
  }

  after(delayMs: number, action: () => void) {
    const timer = { at: this.#now + Math.max(delayMs, 0), action };
    this.#timers.add(timer);
    return { cancel: () => void this.#timers.delete(timer) };
  }

  get pendingTimers() {
    return this.#timers.size;
  }

  /** Fires each timer that falls due, in order, and lets promises settle between them. */
  async advance(durationMs: number) {
    const until = this.#now + durationMs;
    for (;;) {
      await turn();
      const [next] = [...this.#timers].filter((timer) => timer.at <= until).sort((a, b) => a.at - b.at);
      if (!next) break;
      this.#timers.delete(next);
      this.#now = next.at;
      next.action();
    }
    this.#now = until;
  }
}
