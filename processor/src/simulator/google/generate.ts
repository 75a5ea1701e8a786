import { type ApiRequest, type Frame, freeJob, type Job, type StreamFormat } from "../api.ts";
import type { Tokens } from "../behaviour.ts";
import { exactArguments } from "../json.ts";
import { type Answer, allInput, answerTo, type Question, sinceLast, tokensOf } from "../model.ts";
import { isObject, textOf } from "../shape.ts";
import { type GenerateRequest, readGenerateRequest } from "./request.ts";
import { checkGenerate } from "./rules.ts";
import { errorBody } from "./vendor.ts";

const STOPS: Record<string, string> = { end: "STOP", tool: "STOP", length: "MAX_TOKENS", filter: "SAFETY" };

const event = (payload: object): string => `data: ${JSON.stringify(payload)}\r\n\r\n`;
const element = (payload: object, index: number): string => `${index === 0 ? "[" : ",\r\n"}${JSON.stringify(payload)}`;

const EVENTS: StreamFormat = {
  contentType: "text/event-stream",
  garbage: 'data: {"garbled\r\n\r\n',
  failure: (problem) => event(errorBody(problem)),
};

/** Without `alt=sse`, a stream is one JSON array. */
const ARRAY: StreamFormat = {
  contentType: "application/json",
  garbage: "<garbled>",
  failure: (problem, sent) => `${element(errorBody(problem), sent)}]`,
};

export function acceptGenerate(request: ApiRequest): Job {
  const { model = "", stream } = request.params;
  const body = readGenerateRequest(request, request.body);
  checkGenerate(request, model, body);
  const question = questionOf(body);
  return {
    model,
    stream: stream !== undefined,
    prompt: question.prompt,
    reply(behaviour) {
      const answer = answerTo(request, question, behaviour, "");
      const { tokens } = answer;
      const response = (parts: readonly object[], finishReason?: string): object => ({
        candidates: [{ content: { role: "model", parts }, finishReason, index: 0 }],
        usageMetadata: behaviour.omitUsage
          ? undefined
          : usageOf(finishReason ? tokens : { ...tokens, output: 0, reasoning: 0 }),
        modelVersion: model,
        responseId: request.id,
      });
      const stop = STOPS[answer.stop] ?? answer.stop;
      if (!stream) return { tokens, body: JSON.stringify(response(partsOf(request, joined(answer)), stop)) };

      const sse = request.query.get("alt") === "sse";
      const encode = sse ? event : element;
      const frames = partsOf(request, answer).map(
        (part, index): Frame => ({ role: "output", data: encode(response([part]), index) }),
      );
      frames.push({ role: "finish", data: encode(response([{ text: "" }], stop), frames.length) + (sse ? "" : "]") });
      return { tokens, frames, format: sse ? EVENTS : ARRAY };
    },
  };
}

export function acceptGeminiCount(request: ApiRequest): Job {
  const { body, params } = request;
  readGenerateRequest(request, (isObject(body) && body.generateContentRequest) || body);
  return freeJob(params.model ?? "", { totalTokens: tokensOf(request).input });
}

function joined(answer: Answer): Answer {
  const join = (pieces: readonly string[]): string[] => (pieces.length > 0 ? [pieces.join("")] : []);
  return { ...answer, reasoning: join(answer.reasoning), text: join(answer.text) };
}

/** The signature sits on the first call, or else on the first text after thoughts. */
function partsOf({ account, vendor }: ApiRequest, { reasoning, text, toolCalls }: Answer): object[] {
  const signsText = reasoning.length > 0 && toolCalls.length === 0;
  return [
    ...reasoning.map((piece) => ({ text: piece, thought: true })),
    ...text.map((piece, index) => ({
      text: piece,
      thoughtSignature: signsText && index === 0 ? account.sign(vendor, "") : undefined,
    })),
    ...toolCalls.map(({ name, arguments: json }, index) => ({
      functionCall: { name, args: exactArguments(json) },
      thoughtSignature: index === 0 ? account.sign(vendor, name) : undefined,
    })),
  ];
}

function questionOf({ contents, tools = [], toolConfig, generationConfig: config = {} }: GenerateRequest): Question {
  const { mode = "AUTO", allowedFunctionNames: allowed } = toolConfig?.functionCallingConfig ?? {};
  const wantsJson = config.responseMimeType === "application/json";
  return {
    prompt: textOf(contents.findLast(({ role, parts }) => role !== "model" && textOf(parts))?.parts),
    tools: (mode.toUpperCase() === "NONE" ? [] : tools)
      .flatMap((tool) => tool.functionDeclarations ?? [])
      .filter(({ name }) => allowed?.includes(name) ?? true)
      .map((tool) => ({ name: tool.name, schema: tool.parametersJsonSchema ?? tool.parameters })),
    mustCall: mode.toUpperCase() === "ANY",
    toolResults: sinceLast(contents, ({ role }) => role === "model")
      .flatMap(({ parts }) => parts)
      .flatMap(({ functionResponse }) => (functionResponse ? [resultOf(functionResponse.response)] : [])),
    thinks: config.thinkingConfig?.includeThoughts ?? false,
    outputSchema: wantsJson && (config.responseJsonSchema ?? config.responseSchema ?? {}),
    maxTokens: config.maxOutputTokens,
  };
}

/** A result has to be an object, so plain text comes wrapped in one. */
function resultOf(response: object): string {
  const values: unknown[] = Object.values(response);
  return values.length === 1 && typeof values[0] === "string" ? values[0] : JSON.stringify(response);
}

function usageOf(tokens: Tokens): object {
  return {
    promptTokenCount: allInput(tokens) || undefined,
    cachedContentTokenCount: tokens.cacheRead || undefined,
    candidatesTokenCount: tokens.output - tokens.reasoning || undefined,
    thoughtsTokenCount: tokens.reasoning || undefined,
    totalTokenCount: allInput(tokens) + tokens.output,
  };
}
