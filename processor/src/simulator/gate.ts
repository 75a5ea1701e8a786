import type { Moment } from "./behaviour.ts";

/** Holds replies at one moment until a test releases them, so that the test need not guess at times. */
export class Gate {
  readonly at: Moment;
  readonly #opened = Promise.withResolvers<void>();
  readonly #watchers: { count: number; notify: () => void }[] = [];
  #arrived = 0;

  constructor(at: Moment = "before-headers") {
    this.at = at;
  }

  /** How many replies have come to the gate. */
  get arrived(): number {
    return this.#arrived;
  }

  reached(count = 1): Promise<void> {
    if (this.#arrived >= count) return Promise.resolve();
    return new Promise((notify) => this.#watchers.push({ count, notify }));
  }

  /** Lets all replies through, later ones too. */
  release(): void {
    this.#opened.resolve();
  }

  pass(): Promise<void> {
    this.#arrived++;
    for (const { count, notify } of this.#watchers) if (count === this.#arrived) notify();
    return this.#opened.promise;
  }
}
