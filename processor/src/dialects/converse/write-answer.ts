import { systemClock } from "../../base/clock.ts";
import type { Answer, Block, GrowingBlock } from "../../canonical/answer.ts";
import type { Stop, StopReason } from "../../canonical/events.ts";
import type { Failure } from "../../canonical/failure.ts";
import { signatureFor, signedCallId } from "../../canonical/signature.ts";
import { EVENT_STREAM_TYPE, eventFrames } from "../../wire/event-stream.ts";
import { type JsonObject, type JsonValue, writeJson } from "../../wire/json-write.ts";
import type { AnswerWriter } from "../codec.ts";
import { formatOf, kindOf } from "../shared/media.ts";
import { itemsAt } from "../shared/reading.ts";
import { parseSource } from "../shared/schema.ts";
import { argumentsObject } from "../shared/tools.ts";
import { nativeJson, nativeText } from "../shared/writing.ts";
import { writeCitation } from "./citations.ts";
import { streamExceptionOf } from "./errors.ts";
import { writeUsage } from "./usage.ts";

const REASONS: Readonly<Record<StopReason, string>> = {
  end: "end_turn",
  "stop-sequence": "stop_sequence",
  length: "max_tokens",
  "tool-calls": "tool_use",
  "content-filter": "content_filtered",
  refusal: "content_filtered",
  pause: "max_tokens",
  other: "malformed_model_output",
};

function frames(name: string, kind: "event" | "exception" = "event"): (payload: JsonObject) => string {
  const frame = eventFrames(kind, name);
  return (payload) => frame(writeJson(payload)).toString("latin1");
}

const messageStart = frames("messageStart");
const blockStart = frames("contentBlockStart");
const blockDelta = frames("contentBlockDelta");
const blockStop = frames("contentBlockStop");
const messageStop = frames("messageStop");
const metadata = frames("metadata");
/** SDKs skip an event that they do not know. */
const PING = frames("ping")({});

export class ConverseWriter implements AnswerWriter {
  readonly contentType = EVENT_STREAM_TYPE;
  readonly encoding = "latin1";
  readonly #startedAt = systemClock.now();
  #index = -1;

  whole(answer: Answer, stop: Stop): JsonObject {
    const message = { role: "assistant", content: answer.blocks.map(wholeBlock) };
    return { output: { message }, stopReason: stopWord(stop), ...this.#metadata(answer) };
  }

  start(): string {
    return messageStart({ role: "assistant" });
  }

  open(block: Block): string {
    this.#index++;
    if (block.type === "tool-call")
      return this.#start({ toolUse: { toolUseId: signedCallId(block.callId, block.signature), name: block.name } });
    if (block.type === "media") {
      return (
        this.#start({ image: { format: formatOf(block.mediaType) } }) +
        this.#delta({ image: { source: { bytes: block.base64 } } })
      );
    }
    return block.type === "native" ? this.#native(nativeText("converse", block.native) ?? "{}") : "";
  }

  grow(block: GrowingBlock, text: string): string {
    if (block.type === "tool-call") return this.#delta({ toolUse: { input: text } });
    return this.#delta(block.type === "reasoning" ? { reasoningContent: { text } } : { text });
  }

  close(block: Block): string {
    const citations =
      block.type === "text" ? block.citations.map((each) => this.#delta({ citation: writeCitation(each) })) : [];
    const signature = block.type === "reasoning" ? this.#delta({ reasoningContent: signed(block) }) : "";
    return citations.join("") + signature + blockStop({ contentBlockIndex: this.#index });
  }

  finish(answer: Answer, stop: Stop): string {
    return messageStop({ stopReason: stopWord(stop) }) + metadata(this.#metadata(answer));
  }

  fail(failure: Failure): string {
    return frames(streamExceptionOf(failure), "exception")({ message: failure.message });
  }

  keepAlive(): string {
    return PING;
  }

  #metadata({ usage }: Answer): JsonObject {
    return { usage: writeUsage(usage), metrics: { latencyMs: Math.round(systemClock.now() - this.#startedAt) } };
  }

  #native(source: string): string {
    const [key, details] = parseSource(source).entries()[0] ?? [];
    if (!details || (key !== "toolUse" && key !== "toolResult")) return "";
    const start = details.entries().filter(([name]) => name !== "input" && name !== "content");
    const delta =
      key === "toolUse"
        ? { input: details.get("input")?.source() ?? "{}" }
        : itemsAt(details, "content").map((each) => each.raw());
    return (
      this.#start({ [key]: Object.fromEntries(start.map(([name, value]) => [name, value.raw()])) }) +
      this.#delta({ [key]: delta })
    );
  }

  #start(start: JsonObject): string {
    return blockStart({ contentBlockIndex: this.#index, start });
  }

  #delta(delta: JsonObject): string {
    return blockDelta({ contentBlockIndex: this.#index, delta });
  }
}

function stopWord({ reason, native }: Stop): string {
  return nativeText("converse", native) ?? REASONS[reason];
}

function signed({ signature }: Extract<Block, { type: "reasoning" }>): {
  redactedContent?: string;
  signature?: string;
} {
  const text = signatureFor("converse", signature);
  return signature?.dialect === "converse" && signature.redacted ? { redactedContent: text } : { signature: text };
}

function wholeBlock(block: Block): JsonValue {
  switch (block.type) {
    case "text":
      if (block.citations.length === 0) return { text: block.text };
      return { citationsContent: { content: [{ text: block.text }], citations: block.citations.map(writeCitation) } };
    case "refusal":
      return { text: block.text };
    case "reasoning": {
      const { redactedContent, signature } = signed(block);
      return {
        reasoningContent: redactedContent ? { redactedContent } : { reasoningText: { text: block.text, signature } },
      };
    }
    case "tool-call":
      return {
        toolUse: {
          toolUseId: signedCallId(block.callId, block.signature),
          name: block.name,
          input: argumentsObject(block.text),
        },
      };
    case "media":
      return { [kindOf(block.mediaType)]: { format: formatOf(block.mediaType), source: { bytes: block.base64 } } };
    case "native":
      return nativeJson("converse", block.native) ?? { text: "" };
  }
}
