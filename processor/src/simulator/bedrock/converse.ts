import { z } from "zod";
import { type ApiRequest, type Frame, freeJob, type Job } from "../api.ts";
import type { Tokens } from "../behaviour.ts";
import { exactArguments } from "../json.ts";
import {
  type Answer,
  allInput,
  allWrites,
  answerTo,
  fragmentsOf,
  type Question,
  sinceLast,
  tokensOf,
} from "../model.ts";
import { anyObject, parseJson, read, textOf } from "../shape.ts";
import { BINARY_STREAM, eventFrame } from "./event-stream.ts";
import { type ConverseRequest, readConverseRequest } from "./request.ts";

const STOPS: Record<string, string> = {
  end: "end_turn",
  tool: "tool_use",
  length: "max_tokens",
  filter: "content_filtered",
};

interface ContentBlock {
  readonly whole: object;
  /** Only tool blocks have a start event. */
  readonly start?: object;
  readonly deltas: readonly object[];
}

export function acceptConverse(request: ApiRequest): Job {
  const { model = "", stream } = request.params;
  const question = questionOf(readConverseRequest(request, request.body));
  return {
    model,
    stream: stream !== undefined,
    prompt: question.prompt,
    reply(behaviour) {
      const answer = answerTo(request, question, behaviour, "tooluse_");
      const { tokens } = answer;
      const blocks = [...blocksOf(request, answer)];
      const stopReason = STOPS[answer.stop] ?? answer.stop;
      const metadata = { usage: behaviour.omitUsage ? undefined : usageOf(tokens), metrics: { latencyMs: 1 } };
      if (stream) return { tokens, format: BINARY_STREAM, frames: [...streamOf(blocks, stopReason, metadata)] };
      const message = { role: "assistant", content: blocks.map(({ whole }) => whole) };
      return { tokens, body: JSON.stringify({ output: { message }, stopReason, ...metadata }) };
    },
  };
}

export function acceptBedrockCount(request: ApiRequest): Job {
  const either = z.union([
    z.object({ converse: anyObject }),
    z.object({ invokeModel: z.object({ body: z.string() }) }),
  ]);
  const { input } = read(request, z.object({ input: either }), request.body);
  if ("converse" in input) readConverseRequest(request, input.converse);
  return freeJob(request.params.model ?? "", { inputTokens: tokensOf(request).input });
}

function* blocksOf({ account, vendor }: ApiRequest, { reasoning, text, toolCalls }: Answer): Generator<ContentBlock> {
  if (reasoning.length > 0) {
    const signature = account.sign(vendor, reasoning.join(""));
    const pieces = [...reasoning.map((piece) => ({ text: piece })), { signature }];
    yield {
      whole: { reasoningContent: { reasoningText: { text: reasoning.join(""), signature } } },
      deltas: pieces.map((reasoningContent) => ({ reasoningContent })),
    };
  }
  if (text.length > 0) yield { whole: { text: text.join("") }, deltas: text.map((piece) => ({ text: piece })) };
  for (const { id: toolUseId, name, arguments: json } of toolCalls) {
    yield {
      whole: { toolUse: { toolUseId, name, input: exactArguments(json) } },
      start: { toolUse: { toolUseId, name } },
      deltas: fragmentsOf(json).map((input) => ({ toolUse: { input } })),
    };
  }
}

function* streamOf(blocks: readonly ContentBlock[], stopReason: string, metadata: object): Generator<Frame> {
  yield { role: "structure", data: eventFrame("messageStart", { role: "assistant" }) };
  for (const [contentBlockIndex, { start, deltas }] of blocks.entries()) {
    if (start) yield { role: "output", data: eventFrame("contentBlockStart", { contentBlockIndex, start }) };
    for (const delta of deltas)
      yield { role: "output", data: eventFrame("contentBlockDelta", { contentBlockIndex, delta }) };
    yield { role: "structure", data: eventFrame("contentBlockStop", { contentBlockIndex }) };
  }
  yield { role: "finish", data: eventFrame("messageStop", { stopReason }) };
  yield { role: "structure", data: eventFrame("metadata", metadata) };
}

function questionOf(body: ConverseRequest): Question {
  const { messages, toolConfig } = body;
  const choice = toolConfig?.toolChoice;
  const schema = body.outputConfig?.textFormat?.structure.jsonSchema.schema;
  return {
    prompt: textOf(messages.findLast(({ role, content }) => role === "user" && textOf(content))?.content),
    tools: (toolConfig?.tools ?? [])
      .flatMap(({ toolSpec }) => (toolSpec ? [{ name: toolSpec.name, schema: toolSpec.inputSchema.json }] : []))
      .filter(({ name }) => name === (choice?.tool?.name ?? name)),
    mustCall: Boolean(choice?.any ?? choice?.tool),
    toolResults: sinceLast(messages, ({ role }) => role === "assistant")
      .flatMap(({ content }) => content.flatMap(({ toolResult }) => toolResult ?? []))
      .map(({ content }) => textOf(content) || JSON.stringify(content[0]?.json ?? "")),
    thinks: (body.additionalModelRequestFields?.thinking?.type ?? "disabled") !== "disabled",
    outputSchema: schema && parseJson(schema),
    maxTokens: body.inferenceConfig?.maxTokens,
  };
}

function usageOf(tokens: Tokens): object {
  const lifetimes = [
    { ttl: "1h", inputTokens: tokens.cacheWriteHour },
    { ttl: "5m", inputTokens: tokens.cacheWrite },
  ];
  return {
    inputTokens: tokens.input,
    outputTokens: tokens.output,
    totalTokens: allInput(tokens) + tokens.output,
    cacheReadInputTokens: tokens.cacheRead,
    cacheReadInputTokenCount: tokens.cacheRead,
    cacheWriteInputTokens: allWrites(tokens),
    cacheWriteInputTokenCount: allWrites(tokens),
    cacheDetails: allWrites(tokens) > 0 ? lifetimes.filter(({ inputTokens }) => inputTokens > 0) : undefined,
  };
}
