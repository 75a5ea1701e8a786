import type { Json } from "../../wire/json.ts";
import { count, textAt } from "./reading.ts";

/** Readers decode the first choice alone. An answer with several is whole only when the others have stopped too. */
export class OtherChoices {
  readonly #stopField: string;
  #stoppedByIndex: Map<number, boolean> | undefined;

  constructor(stopField: string) {
    this.#stopField = stopField;
  }

  note(choices: readonly Json[], first: Json | undefined): void {
    for (const choice of choices) {
      const index = choice === first ? 0 : count(choice, "index");
      if (index === 0 || this.#stoppedByIndex?.get(index)) continue;
      this.#stoppedByIndex ??= new Map();
      this.#stoppedByIndex.set(index, textAt(choice, this.#stopField) !== "");
    }
  }

  get stopped(): boolean {
    return !this.#stoppedByIndex || [...this.#stoppedByIndex.values()].every(Boolean);
  }
}
