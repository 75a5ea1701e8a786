import { inspect } from "node:util";

const REDACTED = "[redacted]";

/** A value that prints redacted however it is logged or serialised. Read it at each use: it may rotate. */
export class Secret {
  readonly #read: () => string;
  readonly #hasLapsed: () => boolean;

  constructor(value: string | (() => string), hasLapsed = (): boolean => false) {
    this.#hasLapsed = hasLapsed;
    this.#read = typeof value === "string" ? () => value : value;
  }

  reveal(): string {
    return this.#read();
  }

  /** Whether it has run out, as a lease does, with no other in its place. */
  get hasLapsed(): boolean {
    return this.#hasLapsed();
  }

  toString(): string {
    return REDACTED;
  }

  toJSON(): string {
    return REDACTED;
  }

  [inspect.custom](): string {
    return REDACTED;
  }
}
