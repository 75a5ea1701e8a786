import type { CircuitSettings } from "../config/sections/routing.ts";
import { RecentSum } from "./recent.ts";

/** The wait that is suggested, and kept, while someone's probe is under way. */
export const PROBE_WAIT_MS = 250;
const FIRST_SHARE = 0.1;

/** A circuit as replicas tell each other of it. */
export interface CircuitState {
  readonly open: boolean;
  /** Until a probe is due. */
  readonly restMs: number;
  /** How often it has opened without a good spell in between. */
  readonly openings: number;
}

/** One target's circuit: closed, then open and resting, then probing, then closed and ramping up. */
export class Circuit {
  /** Moves on at each opening and closing. An attempt that began in an earlier era is old news. */
  era = 0;
  /** Until when this worker's probe keeps others from being sent. It also tells one probe from the next. */
  probingUntilMs = -Infinity;
  #open = false;
  #probeAtMs = 0;
  #closedAtMs = -Infinity;
  #openings = 0;
  #failuresInARow = 0;
  readonly #calls = new RecentSum();
  readonly #failures = new RecentSum();

  get open(): boolean {
    return this.#open;
  }

  state(nowMs: number): CircuitState {
    return { open: this.#open, restMs: this.restMs(nowMs), openings: this.#openings };
  }

  /** Zero when an attempt may go, which is the probe if the circuit is open. */
  restMs(nowMs: number): number {
    if (!this.#open) return 0;
    return Math.max(this.#probeAtMs - nowMs, nowMs < this.probingUntilMs ? PROBE_WAIT_MS : 0);
  }

  readiness(nowMs: number, { rampUp }: CircuitSettings): number {
    const sinceMs = nowMs - this.#closedAtMs;
    return this.#open || sinceMs >= rampUp ? 1 : FIRST_SHARE + ((1 - FIRST_SHARE) * sinceMs) / rampUp;
  }

  /** Counts an attempt of this era. Returns whether the circuit must open. */
  count(failed: boolean, nowMs: number, settings: CircuitSettings): boolean {
    this.#calls.add(1, nowMs, settings.window);
    this.#failuresInARow = failed ? this.#failuresInARow + 1 : 0;
    if (!failed) return false;
    this.#failures.add(1, nowMs, settings.window);
    const calls = this.#calls.read(nowMs, settings.window);
    const share = this.#failures.read(nowMs, settings.window) / calls;
    return (
      this.#failuresInARow >= settings.failuresInARow || (calls >= settings.minCalls && share >= settings.failureShare)
    );
  }

  /** The state to enter after too many failures, or after a failed probe. */
  opened(nowMs: number, { rest, maxRest }: CircuitSettings): CircuitState {
    const earlier = this.#open || nowMs - this.#closedAtMs < maxRest ? this.#openings : 0;
    return { open: true, restMs: Math.min(rest * 2 ** earlier, maxRest), openings: earlier + 1 };
  }

  closed(): CircuitState {
    return { open: false, restMs: 0, openings: this.#openings };
  }

  enter({ open, restMs, openings }: CircuitState, nowMs: number): void {
    if (!open && !this.#open) return;
    if (open !== this.#open) this.era++;
    if (!open) this.#closedAtMs = nowMs;
    this.#open = open;
    this.#probeAtMs = nowMs + restMs;
    this.#openings = openings;
    this.#failuresInARow = 0;
    this.#calls.clear();
    this.#failures.clear();
  }

  /** Another replica has the probe. */
  deferProbe(nowMs: number): void {
    this.#probeAtMs = Math.max(this.#probeAtMs, nowMs + PROBE_WAIT_MS);
  }
}
