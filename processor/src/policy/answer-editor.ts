import { isJsonObject } from "../canonical/answer.ts";
import type { StreamEvent } from "../canonical/events.ts";
import type { Passage } from "../dialects/texts-passage.ts";
import { Changes, passageOf, type TextEvent, textOf, withText } from "./answer-texts.ts";

/** Takes the next piece of a text, and gives as much of the result as is settled. */
export type Flow = (piece: string, isLast: boolean) => string;

export interface Editing {
  /** For a text that comes in pieces. */
  flow(type: TextEvent["type"]): Flow;
  whole(passage: Passage): string;
}

interface OpenText {
  readonly event: TextEvent;
  readonly flow: Flow;
  /** They wait for the text that they refer to. */
  readonly citations: StreamEvent[];
  given: string;
  written: string;
}

/** Edits an answer as it streams. Text flows; a tool's arguments wait until they are whole, so that they stay JSON. */
export class AnswerEditor {
  readonly #editing: Editing;
  readonly #changes = new Changes();
  readonly #arguments = new Map<number, string>();
  #open: OpenText | undefined;
  #out: StreamEvent[] = [];

  constructor(editing: Editing) {
    this.#editing = editing;
  }

  pass(events: readonly StreamEvent[]): StreamEvent[] {
    this.#out = [];
    for (const event of events) this.#take(event);
    return this.#out;
  }

  #take(event: StreamEvent): void {
    if (event.type === "finish") this.#close(undefined);
    if (!("block" in event)) return void this.#out.push(event);
    const open = this.#open;
    const isOfOpenBlock = open?.event.block === event.block;
    if (open && isOfOpenBlock && event.type === open.event.type) return this.#grow(open, event.text, false);
    if (open && event.type === "citation" && (isOfOpenBlock || event.citation.span))
      return void open.citations.push(event);

    this.#close(event.block);
    if ("text" in event) {
      this.#open = { event, flow: this.#editing.flow(event.type), citations: [], given: "", written: "" };
      this.#grow(this.#open, event.text, false);
    } else if (event.type === "tool-arguments") {
      this.#arguments.set(event.block, (this.#arguments.get(event.block) ?? "") + event.jsonFragment);
    } else this.#writeWhole(event);
  }

  #grow(open: OpenText, piece: string, isLast: boolean): void {
    const text = open.flow(piece, isLast);
    open.given += piece;
    open.written += text;
    if (text) this.#out.push({ ...open.event, text });
  }

  /** Before an event of the block `next`, or at the end. Calls may interleave, so unfinished arguments wait on. */
  #close(next: number | undefined): void {
    const open = this.#open;
    this.#open = undefined;
    if (open) {
      this.#grow(open, "", true);
      if (open.given !== open.written) this.#changes.note(open.event);
      for (const citation of open.citations) this.#writeWhole(citation);
    }
    for (const [block, jsonFragment] of this.#arguments) {
      if (next !== undefined && (next === block || !jsonFragment.endsWith("}") || !isJsonObject(jsonFragment)))
        continue;
      this.#arguments.delete(block);
      this.#writeWhole({ type: "tool-arguments", block, jsonFragment });
    }
  }

  #writeWhole(event: StreamEvent): void {
    const passage = passageOf(event);
    const text = textOf(event) && this.#editing.whole(passage);
    this.#out.push(this.#changes.applyTo(text === passage.text ? event : withText(event, text)));
  }
}
