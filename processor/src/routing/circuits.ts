import type { Clock } from "../base/clock.ts";
import type { Log } from "../base/log.ts";
import type { RedisConnection } from "../connections/redis.ts";
import type { Circuit, CircuitState } from "./circuit.ts";
import type { Records } from "./records.ts";
import { SharedCircuits } from "./shared-circuits.ts";

/** A probe may hang for as long as its timeouts allow, which is too long to keep a recovered target out of use. */
const MAX_PROBE_MS = 30_000;

/** Every change to a circuit passes through here, to be logged and shared. */
export class Circuits {
  readonly #clock: Clock;
  readonly #log: Log;
  readonly #shared: SharedCircuits | undefined;

  constructor(clock: Clock, log: Log, records: Records, redis: RedisConnection | undefined) {
    this.#clock = clock;
    this.#log = log;
    this.#shared =
      redis &&
      new SharedCircuits(clock, redis, (id, state) => this.#enter(id, records.target(id, true).circuit, state));
  }

  async ready(): Promise<void> {
    await this.#shared?.ready;
  }

  change(id: string, circuit: Circuit, state: CircuitState): void {
    this.#enter(id, circuit, state);
    this.#shared?.publish(id, state);
  }

  /** The function that ends the probe, if the caller may send one. */
  async beginProbe(id: string, circuit: Circuit): Promise<(() => void) | undefined> {
    const untilMs = this.#clock.monotonic() + MAX_PROBE_MS;
    circuit.probingUntilMs = untilMs;
    const end = (): void => {
      if (circuit.probingUntilMs !== untilMs) return;
      circuit.probingUntilMs = -Infinity;
      this.#shared?.releaseProbe(id);
    };
    if (!this.#shared || (await this.#shared.claimProbe(id, untilMs))) return end;
    end();
    circuit.deferProbe(this.#clock.monotonic());
    return undefined;
  }

  close(): void {
    this.#shared?.close();
  }

  #enter(target: string, circuit: Circuit, state: CircuitState): void {
    if (state.open && !circuit.open) this.#log.warn({ target, restMs: state.restMs }, "circuit opened");
    if (!state.open && circuit.open) this.#log.info({ target }, "circuit closed");
    circuit.enter(state, this.#clock.monotonic());
  }
}
