import type { ApiRequest, Frame, Job, StreamFormat } from "../api.ts";
import type { Behaviour, Tokens } from "../behaviour.ts";
import { dataEvent, EVENT_STREAM } from "../json.ts";
import { type Answer, allInput, allWrites, answerTo, fragmentsOf, type Question, sinceLast } from "../model.ts";
import { textOf } from "../shape.ts";
import { type ChatRequest, readChatRequest } from "./chat-request.ts";
import { errorOf } from "./vendor.ts";

export const CREATED = 1_767_225_600;

const STOPS: Record<string, string> = { end: "stop", tool: "tool_calls", filter: "content_filter" };
const FORMAT: StreamFormat = { ...EVENT_STREAM, failure: (problem) => dataEvent({ error: errorOf(problem) }) };

export function acceptChat(request: ApiRequest): Job {
  const body = readChatRequest(request);
  const question = questionOf(body);
  const head = { id: `chatcmpl-${request.id.slice(4)}`, created: CREATED, model: body.model };
  return {
    model: body.model,
    stream: body.stream ?? false,
    prompt: question.prompt,
    reply(behaviour) {
      const answer = answerTo(request, question, behaviour, "call_");
      const { tokens } = answer;
      const usage = behaviour.omitUsage ? undefined : usageOf(tokens);
      if (!body.stream) {
        return {
          tokens,
          body: JSON.stringify({ ...head, object: "chat.completion", choices: [choiceOf(answer)], usage }),
        };
      }
      const frames = [...streamOf(head, answer, body.stream_options?.include_usage ? usage : undefined, behaviour)];
      return { tokens, format: FORMAT, frames: request.vendor === "azure" ? [AZURE_OPENING, ...frames] : frames };
    },
  };
}

const AZURE_OPENING: Frame = {
  role: "structure",
  data: dataEvent({
    id: "",
    object: "",
    created: 0,
    model: "",
    choices: [],
    prompt_filter_results: [{ prompt_index: 0 }],
  }),
};

function questionOf(body: ChatRequest): Question {
  const { messages, tool_choice: choice, response_format: format } = body;
  const forced = typeof choice === "object" ? choice?.function?.name : undefined;
  const tools = (choice === "none" ? [] : (body.tools ?? []))
    .flatMap((tool) =>
      tool.type === "function" ? [{ name: tool.function.name, schema: tool.function.parameters }] : [],
    )
    .filter(({ name }) => name === (forced ?? name));
  return {
    prompt: textOf(messages.findLast(({ role }) => role === "user")?.content),
    tools,
    mustCall: choice === "required" || forced !== undefined,
    toolResults: sinceLast(messages, ({ role }) => role === "assistant")
      .filter(({ role }) => role === "tool")
      .map(({ content }) => textOf(content)),
    // OpenAI never shows its reasoning here. Scripted reasoning goes where compatible servers put it.
    thinks: false,
    outputSchema: format?.type === "json_schema" ? format.json_schema.schema : format?.type === "json_object" && {},
    maxTokens: body.max_completion_tokens ?? body.max_tokens,
  };
}

function choiceOf({ text, reasoning, toolCalls, stop }: Answer): object {
  const calls = toolCalls.map(({ id, ...call }) => ({ id, type: "function", function: call }));
  const message = {
    role: "assistant",
    content: text.length === 0 && calls.length > 0 ? null : text.join(""),
    reasoning_content: reasoning.join("") || undefined,
    tool_calls: calls.length > 0 ? calls : undefined,
    refusal: null,
  };
  return { index: 0, message, logprobs: null, finish_reason: STOPS[stop] ?? stop };
}

function* streamOf(head: object, answer: Answer, usage: object | undefined, behaviour: Behaviour): Generator<Frame> {
  const chunk = { ...head, object: "chat.completion.chunk", usage: usage && null };
  const frame = (role: Frame["role"], delta: object, finish_reason: string | null = null): Frame => ({
    role,
    data: dataEvent({ ...chunk, choices: [{ index: 0, delta, logprobs: null, finish_reason }] }),
  });
  yield frame("structure", { role: "assistant", content: "", refusal: null });
  for (const piece of answer.reasoning) yield frame("output", { reasoning_content: piece });
  for (const piece of answer.text) yield frame("output", { content: piece });
  for (const [index, { id, name, arguments: json }] of answer.toolCalls.entries()) {
    yield frame("output", { tool_calls: [{ index, id, type: "function", function: { name, arguments: "" } }] });
    for (const piece of fragmentsOf(json))
      yield frame("output", { tool_calls: [{ index, function: { arguments: piece } }] });
  }
  yield frame("finish", {}, STOPS[answer.stop] ?? answer.stop);
  if (usage) yield { role: "structure", data: dataEvent({ ...chunk, choices: [], usage }) };
  if (!behaviour.omitDone) yield { role: "structure", data: "data: [DONE]\n\n" };
}

export function inputDetailsOf(tokens: Tokens): object {
  return { cached_tokens: tokens.cacheRead, cache_write_tokens: allWrites(tokens) || undefined };
}

function usageOf(tokens: Tokens): object {
  return {
    prompt_tokens: allInput(tokens),
    completion_tokens: tokens.output,
    total_tokens: allInput(tokens) + tokens.output,
    prompt_tokens_details: inputDetailsOf(tokens),
    completion_tokens_details: { reasoning_tokens: tokens.reasoning },
  };
}
