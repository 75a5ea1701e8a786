import type { Clock, Timer } from "../base/clock.ts";
import type { Priority } from "../canonical/caller.ts";
import type { RoutingSettings } from "../config/sections/routing.ts";

interface Waiter {
  readonly resolve: (admitted: boolean) => void;
  readonly timer: Timer;
}

/** One provider's cap on attempts in flight, and the short queue before it. */
export class Gate {
  readonly #clock: Clock;
  readonly #waiting: Readonly<Record<Priority, Set<Waiter>>> = { interactive: new Set(), batch: new Set() };
  #capacity = 0;
  #inFlight = 0;

  constructor(clock: Clock) {
    this.#clock = clock;
  }

  get inFlight(): number {
    return this.#inFlight;
  }

  get queued(): number {
    return this.#waiting.interactive.size + this.#waiting.batch.size;
  }

  /** Takes a place if one is free now. Whoever gets one must `leave`. */
  enter(capacity: number): boolean {
    this.#capacity = capacity;
    this.#admitWaiters();
    if (this.#inFlight >= capacity) return false;
    this.#inFlight++;
    return true;
  }

  /** Resolves with whether a place came free in time. In a full queue, an interactive call displaces a batch one. */
  wait(priority: Priority, { wait, size }: RoutingSettings["queue"]): Promise<boolean> {
    if (this.queued >= size) {
      const [displaced] = priority === "interactive" ? this.#waiting.batch : [];
      if (!displaced) return Promise.resolve(false);
      this.#dismiss(displaced, false);
    }
    return new Promise((resolve) => {
      const waiter: Waiter = { resolve, timer: this.#clock.after(wait, () => this.#dismiss(waiter, false)) };
      this.#waiting[priority].add(waiter);
    });
  }

  leave(): void {
    this.#inFlight--;
    this.#admitWaiters();
  }

  #admitWaiters(): void {
    const { interactive, batch } = this.#waiting;
    while (this.queued > 0 && this.#inFlight < this.#capacity) {
      const [next] = interactive.size > 0 ? interactive : batch;
      this.#inFlight++;
      if (next) this.#dismiss(next, true);
    }
  }

  #dismiss(waiter: Waiter, admitted: boolean): void {
    this.#waiting.interactive.delete(waiter);
    this.#waiting.batch.delete(waiter);
    waiter.timer.cancel();
    waiter.resolve(admitted);
  }
}
