import type { ApiRequest, Frame } from "../api.ts";
import { type Answer, fragmentsOf, type ToolCall } from "../model.ts";
import type { Fields } from "../shape.ts";
import type { ResponsesRequest } from "./responses-request.ts";

/** An event before it has its sequence number. Its type lacks the prefix `response.`. */
export type Step = readonly [role: Frame["role"], type: string, fields: object];

export interface OutputItem {
  readonly whole: Fields & { readonly id: string; readonly call_id?: string };
  readonly empty: Fields;
  /** What happens between the item's `added` and its `done`. */
  readonly steps: readonly Step[];
}

export function* itemsOf(request: ApiRequest, body: ResponsesRequest, answer: Answer): Generator<OutputItem> {
  const id = request.id.slice(4);
  if (answer.reasoning.length > 0) {
    const wanted = body.include?.includes("reasoning.encrypted_content");
    yield reasoningItem(
      `rs_${id}`,
      answer.reasoning,
      wanted ? request.account.sign(request.vendor, "reasoning") : undefined,
    );
  }
  if (answer.text.length > 0) yield messageItem(`msg_${id}`, answer.text);
  for (const [index, call] of answer.toolCalls.entries()) {
    const tool = body.callable.find(({ name }) => name === call.name);
    yield callItem(`${id}${index}`, call, tool?.type === "custom", tool?.namespace);
  }
}

function reasoningItem(id: string, pieces: readonly string[], encrypted_content: string | undefined): OutputItem {
  const part = { type: "summary_text", text: pieces.join("") };
  const at = { summary_index: 0 };
  return {
    whole: { id, type: "reasoning", summary: [part], encrypted_content },
    empty: { id, type: "reasoning", summary: [] },
    steps: [
      ["structure", "reasoning_summary_part.added", { ...at, part: { ...part, text: "" } }],
      ...pieces.map((delta): Step => ["output", "reasoning_summary_text.delta", { ...at, delta }]),
      ["structure", "reasoning_summary_text.done", { ...at, text: part.text }],
      ["structure", "reasoning_summary_part.done", { ...at, part }],
    ],
  };
}

function messageItem(id: string, pieces: readonly string[]): OutputItem {
  const part = { type: "output_text", text: pieces.join(""), annotations: [], logprobs: [] };
  const at = { content_index: 0 };
  const head = { id, type: "message", role: "assistant" };
  return {
    whole: { ...head, status: "completed", content: [part] },
    empty: { ...head, status: "in_progress", content: [] },
    steps: [
      ["structure", "content_part.added", { ...at, part: { ...part, text: "" } }],
      ...pieces.map((delta): Step => ["output", "output_text.delta", { ...at, delta, logprobs: [] }]),
      ["structure", "output_text.done", { ...at, text: part.text, logprobs: [] }],
      ["structure", "content_part.done", { ...at, part }],
    ],
  };
}

function callItem(id: string, call: ToolCall, isCustom: boolean, namespace: string | undefined): OutputItem {
  const [prefix, type, field] = isCustom
    ? (["ctc", "custom_tool_call", "input"] as const)
    : (["fc", "function_call", "arguments"] as const);
  const head = { id: `${prefix}_${id}`, type, call_id: call.id, name: call.name, namespace };
  return {
    whole: { ...head, status: "completed", [field]: call.arguments },
    empty: { ...head, status: "in_progress", [field]: "" },
    steps: [
      ...fragmentsOf(call.arguments).map((delta): Step => ["output", `${type}_${field}.delta`, { delta }]),
      ["structure", `${type}_${field}.done`, { [field]: call.arguments }],
    ],
  };
}
