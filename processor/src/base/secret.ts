import { inspect } from "node:util";

const REDACTED = "[redacted]";

/** A value that prints redacted however it is logged or serialised. Read it at each use: it may rotate. */
export class Secret {
  readonly #read: () => string;

  constructor(value: string | (() => string)) {
    this.#read = typeof value === "string" ? () => value : value;
  }

  reveal(): string {
    return this.#read();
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
