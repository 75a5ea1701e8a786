import type { SqlParameter } from "../connections/sql.ts";

/** A WHERE clause that is built up with its parameters, so that no value is ever part of the text. */
export class Conditions {
  readonly parameters: SqlParameter[] = [];
  readonly #parts: string[] = [];

  /** `condition` has one `?`. Nothing is added for an undefined value. */
  add(condition: string, value: SqlParameter | undefined): this {
    return value === undefined ? this : this.require(condition.replace("?", () => `$${this.parameters.push(value)}`));
  }

  require(condition: string): this {
    this.#parts.push(condition);
    return this;
  }

  get text(): string {
    return this.#parts.length > 0 ? `WHERE ${this.#parts.join(" AND ")}` : "";
  }
}
