import type { Clock } from "../base/clock.ts";
import type { RedisConnection } from "../connections/redis.ts";
import type { Log } from "../telemetry/log.ts";
import type { Circuit, CircuitState } from "./circuit.ts";
import type { Records } from "./records.ts";
import { SharedCircuits } from "./shared-circuits.ts";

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

  /** Whether the caller may send the probe. If so, it must call `endProbe`. */
  async beginProbe(id: string, circuit: Circuit): Promise<boolean> {
    circuit.probing = true;
    if (!this.#shared || (await this.#shared.claimProbe(id))) return true;
    this.endProbe(id, circuit);
    circuit.deferProbe(this.#clock.monotonic());
    return false;
  }

  endProbe(id: string, circuit: Circuit): void {
    circuit.probing = false;
    this.#shared?.releaseProbe(id);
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
