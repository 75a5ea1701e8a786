import { labelOf, type StandIn } from "./replace.ts";

const PLACEHOLDER = /\[[A-Z\d_]{1,64}_\d{1,10}\]/g;
const UNFINISHED = /\[[A-Z\d_]{0,75}$/;

/** One call's redacted values. They live only in its memory. */
export class Placeholders {
  readonly #firstNumber: number;
  readonly #nextNumbers = new Map<string, number>();
  readonly #byValue = new Map<string, string>();
  readonly #values = new Map<string, string>();
  readonly #taken = new Set<string>();

  constructor(firstNumber = 1) {
    this.#firstNumber = firstNumber;
  }

  get isEmpty(): boolean {
    return this.#values.size === 0;
  }

  /** What looks like a placeholder in the caller's own text must come back as it is, so it is not given out. */
  avoidThoseIn(text: string): void {
    for (const [lookalike] of text.matchAll(PLACEHOLDER)) this.#taken.add(structuredClone(lookalike));
  }

  /** Numbered by first appearance, so a conversation keeps its placeholders, and its prompt cache, as it grows. */
  readonly standIn: StandIn = (kind, value) => {
    const known = this.#byValue.get(value);
    if (known) return known;
    const label = labelOf(kind);
    let number = this.#nextNumbers.get(label) ?? this.#firstNumber;
    while (this.#taken.has(`[${label}_${number}]`)) number++;
    this.#nextNumbers.set(label, number + 1);
    const placeholder = `[${label}_${number}]`;
    // A later hook may redact a passage that holds an earlier one's placeholders. The copy frees the request's text.
    this.#values.set(placeholder, structuredClone(this.restore(value, false)));
    this.#byValue.set(structuredClone(value), placeholder);
    return placeholder;
  };

  restore(text: string, inJson: boolean): string {
    return text.replace(PLACEHOLDER, (placeholder) => {
      const value = this.#values.get(placeholder) ?? placeholder;
      return inJson ? JSON.stringify(value).slice(1, -1) : value;
    });
  }
}

/** Restores a text that comes in pieces. It holds back only what may be the start of a placeholder. */
export class Restorer {
  readonly #placeholders: Placeholders;
  #pending = "";
  /** The first two characters that are not white space, which tell a structured answer from prose. */
  #opening = "";

  constructor(placeholders: Placeholders) {
    this.#placeholders = placeholders;
  }

  push(piece: string, isLast: boolean): string {
    if (this.#opening.length < 2) this.#opening = (this.#opening + piece.replace(/\s+/g, "")).slice(0, 2);
    const text = this.#pending + piece;
    const cut = isLast ? text.length : (UNFINISHED.exec(text)?.index ?? text.length);
    this.#pending = text.slice(cut);
    return this.#placeholders.restore(text.slice(0, cut), /^(?:\{"|\[[{["])/.test(this.#opening));
  }
}
