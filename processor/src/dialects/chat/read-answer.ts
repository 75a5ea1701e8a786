import type { StreamEvent } from "../../canonical/events.ts";
import { failure } from "../../canonical/failure.ts";
import type { Json } from "../../wire/json.ts";
import { Splice } from "../../wire/json-splice.ts";
import type { AnswerReader } from "../codec.ts";
import { readErrorEvent } from "../shared/errors.ts";
import { mediaAt } from "../shared/media.ts";
import { readOpenAiUsage } from "../shared/openai.ts";
import { OtherChoices } from "../shared/other-choices.ts";
import { count, finishEvent, itemsAt, pushText, reasonTable, textAt } from "../shared/reading.ts";
import { newId } from "../shared/tools.ts";

export const USAGE_WORDS = ["prompt", "completion"] as const;

const REASONS = reasonTable({
  stop: "end",
  eos: "end",
  eos_token: "end",
  end_turn: "end",
  stop_sequence: "stop-sequence",
  length: "length",
  model_length: "length",
  max_tokens: "length",
  tool_calls: "tool-calls",
  tool_use: "tool-calls",
  function_call: "tool-calls",
  content_filter: "content-filter",
  sensitive: "content-filter",
});
const FAILED = ["error", "abort", "insufficient_system_resource", "network_error"];

const REASONING = 0;
const TEXT = 1;
const REFUSAL = 2;

interface Call {
  readonly block: number;
  readonly id: string;
  readonly index: number | undefined;
  readonly freeform: boolean;
}

/** Reads the first choice. It takes the habits of every compatible server, since none contradicts another. */
export class ChatReader implements AnswerReader {
  readonly #issuer: string;
  readonly #calls: Call[] = [];
  readonly #others = new OtherChoices("finish_reason");
  #nextBlock = REFUSAL + 1;
  #started = false;
  #hasOutput = false;
  #refused = false;
  #finishWord = "";
  #thought = "";

  constructor(issuer: string) {
    this.#issuer = issuer;
  }

  get stopped(): boolean {
    return this.#finishWord !== "" && this.#others.stopped;
  }

  whole(body: Json, events: StreamEvent[]): void {
    this.#read(body, "message", events);
    if (events.at(-1)?.type === "failure") return;
    this.end(true, events);
    if (events.at(-1)?.type !== "finish") throw body.mustBe("a completion with output or a finish reason");
  }

  frame(data: Json, _name: string | undefined, events: StreamEvent[]): void {
    this.#read(data, "delta", events);
  }

  /** Usage follows the finish reason, so the answer is whole only here. Some servers give no reason at all. */
  end(announced: boolean, events: StreamEvent[]): void {
    if (announced ? !this.#finishWord && !this.#hasOutput : !this.stopped) return;
    for (const { block, freeform } of this.#calls)
      if (freeform) events.push({ type: "tool-arguments", block, jsonFragment: '"}' });
    const finish = finishEvent("chat", REASONS, this.#finishWord || "stop", this.#calls.length > 0);
    events.push(this.#refused && finish.reason === "end" ? { ...finish, reason: "refusal" } : finish);
  }

  #read(data: Json, holder: "message" | "delta", events: StreamEvent[]): void {
    const choices = itemsAt(data, "choices");
    // Azure opens with a chunk that has neither choices nor an id.
    if (!this.#started && choices.length > 0) {
      this.#started = true;
      events.push({ type: "start", id: textAt(data, "id") || undefined, model: textAt(data, "model") || undefined });
    }
    const choice = choices.find((each) => count(each, "index") === 0);
    this.#others.note(choices, choice);
    const before = events.length;
    const content = choice?.get(holder);
    if (content) this.#content(content, holder === "message", events);
    this.#hasOutput ||= events.length > before;
    this.#finishWord = textAt(choice, "finish_reason") || this.#finishWord;

    const usage = data.get("usage") ?? data.get("x_groq")?.get("usage");
    if (usage) {
      const final = holder === "message" || !choice || this.#finishWord !== "";
      events.push({ type: "usage", usage: readOpenAiUsage(usage, USAGE_WORDS, textAt(data, "service_tier")), final });
    }
    const failed = choice?.get("error")
      ? choice
      : (data.get("error") ?? (!choice && data.get("object")?.is("error"))) && data;
    if (failed) events.push({ type: "failure", failure: readErrorEvent("chat", failed) });
    else if (this.#finishWord && FAILED.includes(this.#finishWord)) {
      events.push({
        type: "failure",
        failure: failure("provider-error", `The provider gave up (${this.#finishWord}).`),
      });
    }
  }

  #content(message: Json, isWhole: boolean, events: StreamEvent[]): void {
    const content = message.get("content");
    // Nearly every chunk holds text and nothing else.
    if (content?.kind === "string" && message.start + 1 === content.memberStart && message.end - 1 === content.end) {
      return pushText(events, "text", TEXT, content.string());
    }
    const thought = textAt(message, "reasoning_content") || textAt(message, "reasoning");
    pushText(events, "reasoning", REASONING, thought);
    const details = itemsAt(message, "reasoning_details");
    for (const detail of details) this.#reasoningDetail(detail, events);
    if (content?.kind === "array") for (const part of content.items()) readPart(part, events);
    else pushText(events, "text", TEXT, content?.string() ?? "");
    const refusal = textAt(message, "refusal");
    this.#refused ||= refusal !== "";
    pushText(events, "refusal", REFUSAL, refusal);
    for (const annotation of itemsAt(message, "annotations")) readAnnotation(annotation, events);
    for (const image of itemsAt(message, "images")) {
      const { mediaType, base64 } = mediaAt(image.need("image_url").need("url"), "image", "");
      if (base64) events.push({ type: "media", block: this.#nextBlock++, mediaType, base64 });
    }
    for (const call of itemsAt(message, "tool_calls")) this.#call(call, isWhole, events);
    for (const key of ["audio", "function_call", "executed_tools"]) {
      const value = message.get(key);
      if (!value || (key === "function_call" && !textAt(value, "name") && !textAt(value, "arguments"))) continue;
      events.push({
        type: "native",
        block: this.#nextBlock++,
        native: { dialect: "chat", text: `{"${key}":${value.source()}}` },
      });
    }
  }

  /** OpenRouter streams a detail's text in pieces and signs it at the end. It wants the two back together. */
  #reasoningDetail(detail: Json, events: StreamEvent[]): void {
    this.#thought += textAt(detail, "text");
    const isSigned = textAt(detail, "signature") !== "";
    if (!isSigned && !textAt(detail, "data")) return;
    const splice = new Splice(detail);
    if (isSigned) splice.set(detail, "text", this.#thought);
    this.#thought = "";
    const value = Buffer.concat(splice.pieces()).toString();
    events.push({ type: "signature", block: REASONING, signature: { dialect: "chat", issuer: this.#issuer, value } });
  }

  #call(piece: Json, isWhole: boolean, events: StreamEvent[]): void {
    const details = piece.get("function") ?? piece.get("custom");
    const id = textAt(piece, "id");
    const name = textAt(details, "name");
    const index = piece.get("index")?.integer();
    // Some servers give no index, or the same one to every call; then a new id or a name tells calls apart.
    let call = isWhole
      ? undefined
      : this.#calls.findLast((each) => (index === undefined ? !id || each.id === id : each.index === index));
    if (name && call && (id ? id !== call.id : index === undefined)) call = undefined;
    if (!call) {
      const freeform = !piece.get("function") && piece.get("custom") !== undefined;
      call = { block: this.#nextBlock++, id: id || newId("call_"), index, freeform };
      this.#calls.push(call);
      const value = textAt(piece.get("extra_content")?.get("google"), "thought_signature");
      const signature = value ? ({ dialect: "chat", issuer: this.#issuer, value } as const) : undefined;
      events.push({
        type: "tool-start",
        block: call.block,
        callId: call.id,
        name,
        freeform: freeform || undefined,
        signature,
      });
      if (freeform) events.push({ type: "tool-arguments", block: call.block, jsonFragment: '{"input":"' });
    }
    const given = details?.get("arguments");
    const source = given?.kind === "string" ? given.string() : given?.source();
    const jsonFragment = call.freeform ? JSON.stringify(textAt(details, "input")).slice(1, -1) : source;
    if (jsonFragment) events.push({ type: "tool-arguments", block: call.block, jsonFragment });
  }
}

function readPart(part: Json, events: StreamEvent[]): void {
  for (const thought of itemsAt(part, "thinking")) pushText(events, "reasoning", REASONING, textAt(thought, "text"));
  pushText(events, "text", TEXT, textAt(part, "text"));
}

function readAnnotation(annotation: Json, events: StreamEvent[]): void {
  const cited = annotation.get("url_citation");
  if (!cited) return;
  const span = [count(cited, "start_index"), count(cited, "end_index")] as const;
  events.push({
    type: "citation",
    block: TEXT,
    citation: { url: textAt(cited, "url"), title: textAt(cited, "title"), span },
  });
}
