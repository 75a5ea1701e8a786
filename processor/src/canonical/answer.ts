import type { Citation, Native, Stop, StreamEvent, ToolStart } from "./events.ts";
import type { Signature } from "./signature.ts";
import type { Usage } from "./usage.ts";

export type TextBlock = { readonly type: "text"; text: string; readonly citations: Citation[] };
export type ReasoningBlock = { readonly type: "reasoning"; text: string; signature?: Signature };
/** `text` is the arguments, as JSON source. */
export type ToolBlock = { readonly type: "tool-call"; text: string } & ToolStart;
export type MediaBlock = { readonly type: "media"; readonly mediaType: string; readonly base64: string };
export type GrowingBlock = TextBlock | ReasoningBlock | ToolBlock | { readonly type: "refusal"; text: string };
export type Block = GrowingBlock | MediaBlock | { readonly type: "native"; readonly native: Native };

export interface Answer {
  id?: string;
  model?: string;
  readonly blocks: Block[];
  usage?: Usage;
  /** Absent until the answer is whole. */
  stop?: Stop;
}

/** Hears of an answer's blocks one at a time: each opens, grows and closes before the next opens. */
export interface BlockListener {
  open(block: Block): void;
  grow(block: GrowingBlock, text: string): void;
  close(block: Block): void;
}

type BlockEvent = Extract<StreamEvent, { block: number }>;

/** Builds an answer from its events, and puts interleaved blocks in single file. */
export class Assembler {
  readonly answer: Answer = { blocks: [] };
  readonly #listener: BlockListener | undefined;
  #open: Block | undefined;
  #openNumber = -1;
  /** Citations may come after later blocks have begun. */
  #lastText: TextBlock | undefined;
  /** Events of other blocks that came while a tool call's arguments were unfinished. */
  #waiting: Map<number, BlockEvent[]> | undefined;

  constructor(listener?: BlockListener) {
    this.#listener = listener;
  }

  add(event: StreamEvent): void {
    switch (event.type) {
      case "start":
        this.answer.id ??= event.id;
        this.answer.model ??= event.model;
        return;
      case "usage":
        this.answer.usage = event.usage;
        return;
      case "finish":
        this.answer.stop = { reason: event.reason, stopSequence: event.stopSequence, native: event.native };
        this.end();
        return;
      case "working":
      case "failure":
        return;
      default:
        if (event.block !== this.#openNumber && (this.#waiting || this.#awaitsArguments())) this.#postpone(event);
        else this.#apply(event);
    }
  }

  /** Closes every block. A `finish` does so by itself. */
  end(): void {
    for (const events of this.#waiting?.values() ?? []) for (const event of events) this.#apply(event);
    this.#waiting = undefined;
    this.#close();
  }

  #awaitsArguments(): boolean {
    return this.#open?.type === "tool-call" && !isJsonObject(this.#open.text);
  }

  #postpone(event: BlockEvent): void {
    this.#waiting ??= new Map();
    const events = this.#waiting.get(event.block);
    if (events) events.push(event);
    else this.#waiting.set(event.block, [event]);
  }

  #apply(event: BlockEvent): void {
    const open = event.block === this.#openNumber ? this.#open : undefined;
    switch (event.type) {
      case "text":
        if (event.text) this.#grow(open?.type === "text" ? open : this.#beginText(event.block), event.text);
        return;
      case "citation": {
        const earlier = event.citation.span && this.#lastText;
        (open?.type === "text" ? open : (earlier ?? this.#beginText(event.block))).citations.push(event.citation);
        return;
      }
      case "refusal":
      case "reasoning":
        if (!event.text) return;
        this.#grow(
          open?.type === event.type ? open : this.#begin(event.block, { type: event.type, text: "" }),
          event.text,
        );
        return;
      case "signature":
        if (open?.type === "reasoning") open.signature = event.signature;
        else this.#begin(event.block, { type: "reasoning", text: "", signature: event.signature });
        this.#close();
        return;
      case "tool-start": {
        const { block, ...start } = event;
        this.#begin(block, { ...start, type: "tool-call", text: "" });
        return;
      }
      case "tool-arguments":
        if (open?.type === "tool-call" && event.jsonFragment) this.#grow(open, event.jsonFragment);
        return;
      case "media":
        this.#begin(event.block, { type: "media", mediaType: event.mediaType, base64: event.base64 });
        return;
      case "native":
        this.#begin(event.block, { type: "native", native: event.native });
    }
  }

  #beginText(number: number): TextBlock {
    this.#lastText = this.#begin<TextBlock>(number, { type: "text", text: "", citations: [] });
    return this.#lastText;
  }

  #begin<Kind extends Block>(number: number, block: Kind): Kind {
    this.#close();
    this.#open = block;
    this.#openNumber = number;
    this.answer.blocks.push(block);
    this.#listener?.open(block);
    return block;
  }

  #grow(block: GrowingBlock, text: string): void {
    block.text += text;
    this.#listener?.grow(block, text);
  }

  #close(): void {
    const block = this.#open;
    if (!block) return;
    if (block.type === "tool-call" && block.text === "") this.#grow(block, "{}");
    this.#listener?.close(block);
    this.#open = undefined;
    this.#openNumber = -1;
  }
}

export function fold(events: Iterable<StreamEvent>): Answer {
  const assembler = new Assembler();
  for (const event of events) assembler.add(event);
  assembler.end();
  return assembler.answer;
}

/** The text of all the blocks of one type. */
export function textOf(answer: Answer, type: "text" | "reasoning" | "refusal" = "text"): string {
  return answer.blocks.map((block) => (block.type === type ? block.text : "")).join("");
}

export function isJsonObject(text: string): boolean {
  if (!text.trimStart().startsWith("{")) return false;
  try {
    JSON.parse(text);
    return true;
  } catch {
    return false;
  }
}
