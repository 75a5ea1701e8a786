import type { ApiRequest, Frame } from "../api.ts";
import type { Tokens } from "../behaviour.ts";
import { exactArguments } from "../json.ts";
import { type Answer, allWrites, fragmentsOf } from "../model.ts";
import type { Fields } from "../shape.ts";

const STOPS: Record<string, string> = { end: "end_turn", tool: "tool_use", length: "max_tokens", filter: "refusal" };

/** A stream event before it is framed, which each cloud does in its own way. */
export interface MessageEvent {
  readonly role: Frame["role"];
  readonly event: Fields & { readonly type: string };
}

interface ContentBlock {
  readonly whole: object;
  readonly empty: Fields;
  readonly deltas: readonly object[];
}

export class Message {
  readonly id: string;
  readonly #head: object;
  readonly #blocks: readonly ContentBlock[];
  readonly #stop: object;
  readonly #tokens: Tokens | undefined;

  constructor(request: ApiRequest, model: string, answer: Answer, omitUsage = false) {
    this.id = `msg_${request.id.slice(4)}`;
    this.#head = { id: this.id, type: "message", role: "assistant", model };
    this.#blocks = [...blocksOf(request, answer)];
    this.#stop = { stop_reason: STOPS[answer.stop] ?? answer.stop, stop_sequence: null };
    this.#tokens = omitUsage ? undefined : answer.tokens;
  }

  whole(): string {
    const content = this.#blocks.map((block) => block.whole);
    return JSON.stringify({ ...this.#head, content, ...this.#stop, usage: this.#tokens && usageOf(this.#tokens) });
  }

  *events(): Generator<MessageEvent> {
    const tokens = this.#tokens;
    const usage = tokens && usageOf({ ...tokens, output: Math.min(tokens.output, 1), reasoning: 0 });
    const message = { ...this.#head, content: [], stop_reason: null, stop_sequence: null, usage };
    yield { role: "structure", event: { type: "message_start", message } };
    yield { role: "structure", event: { type: "ping" } };
    for (const [index, { empty, deltas }] of this.#blocks.entries()) {
      const role = empty.type === "tool_use" ? "output" : "structure";
      yield { role, event: { type: "content_block_start", index, content_block: empty } };
      for (const delta of deltas) yield { role: "output", event: { type: "content_block_delta", index, delta } };
      yield { role: "structure", event: { type: "content_block_stop", index } };
    }
    const totals = tokens && { ...usageOf(tokens), cache_creation: undefined };
    yield { role: "finish", event: { type: "message_delta", delta: this.#stop, usage: totals } };
    yield { role: "structure", event: { type: "message_stop" } };
  }
}

function* blocksOf({ account, vendor }: ApiRequest, { reasoning, text, toolCalls }: Answer): Generator<ContentBlock> {
  if (reasoning.length > 0) {
    const signature = account.sign(vendor, reasoning.join(""));
    yield {
      whole: { type: "thinking", thinking: reasoning.join(""), signature },
      empty: { type: "thinking", thinking: "", signature: "" },
      deltas: [
        ...reasoning.map((thinking) => ({ type: "thinking_delta", thinking })),
        { type: "signature_delta", signature },
      ],
    };
  }
  if (text.length > 0) {
    yield {
      whole: { type: "text", text: text.join("") },
      empty: { type: "text", text: "" },
      deltas: text.map((piece) => ({ type: "text_delta", text: piece })),
    };
  }
  for (const { id, name, arguments: json } of toolCalls) {
    const fragments = json === "{}" ? [""] : ["", ...fragmentsOf(json)];
    yield {
      whole: { type: "tool_use", id, name, input: exactArguments(json) },
      empty: { type: "tool_use", id, name, input: {} },
      deltas: fragments.map((partial_json) => ({ type: "input_json_delta", partial_json })),
    };
  }
}

function usageOf(tokens: Tokens): object {
  return {
    input_tokens: tokens.input,
    cache_read_input_tokens: tokens.cacheRead,
    cache_creation_input_tokens: allWrites(tokens),
    cache_creation: { ephemeral_5m_input_tokens: tokens.cacheWrite, ephemeral_1h_input_tokens: tokens.cacheWriteHour },
    output_tokens: tokens.output,
    output_tokens_details: tokens.reasoning > 0 ? { thinking_tokens: tokens.reasoning } : undefined,
  };
}
