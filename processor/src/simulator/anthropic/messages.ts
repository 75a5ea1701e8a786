import { type ApiRequest, type Frame, freeJob, type Job, refuse, type StreamFormat } from "../api.ts";
import { EVENT_STREAM, namedEvent } from "../json.ts";
import { answerTo, type Question, sinceLast, tokensOf } from "../model.ts";
import { textOf } from "../shape.ts";
import { Message, type MessageEvent } from "./reply.ts";
import { type MessagesRequest, readMessagesRequest } from "./request.ts";
import { checkMessages, checkNewVersion } from "./rules.ts";
import { remember, withHistory } from "./threads.ts";
import { errorEvent } from "./vendor.ts";

const NEW_VERSION = "2026-10-21";
const VERSIONS = ["2023-06-01", NEW_VERSION];
const MAX_REQUEST_BYTES = 32 * 2 ** 20;
/** The list of flags changes by the week, so a flag is taken as known if it is dated as real ones are. */
const BETA_FLAG = /^[a-z0-9-]+-\d{4}-?\d\d-?\d\d$/;

export interface Framing extends StreamFormat {
  frame(event: MessageEvent["event"]): Frame["data"];
}

export const SERVER_SENT: Framing = {
  ...EVENT_STREAM,
  frame: namedEvent,
  failure: (problem) => namedEvent(errorEvent(problem)),
};

export function acceptMessages(request: ApiRequest): Job {
  const { model, body } = readDirect(request);
  return claudeJob(request, model, withHistory(request, body), body.stream ? SERVER_SENT : undefined);
}

export function acceptCountTokens(request: ApiRequest): Job {
  const { model, body } = readDirect(request);
  forbid(body, ["max_tokens", "stream", "temperature", "metadata"]);
  checkMessages(request, model, body);
  return freeJob(model, { input_tokens: tokensOf(request).input });
}

export function listClaudeModels({ account }: ApiRequest): Job {
  const ids = account.options.models ?? ["simulator"];
  const data = ids.map((id) => ({ type: "model", id, display_name: id, created_at: "2026-01-01T00:00:00Z" }));
  return freeJob("", { data, has_more: false, first_id: ids[0], last_id: ids.at(-1) });
}

/** Claude on another cloud: the model is in the path, and the version in the body. */
export function readHosted(request: ApiRequest, value: unknown, cloud: "bedrock" | "vertex"): MessagesRequest {
  const body = readMessagesRequest(request, value);
  const versions = [
    cloud === "bedrock" ? "bedrock-2023-05-31" : "vertex-2023-10-16",
    `${cloud}-${NEW_VERSION}`,
    NEW_VERSION,
  ];
  if (!versions.includes(body.anthropic_version ?? "")) refuse(`anthropic_version: must be ${versions[0]}`);
  if (body.anthropic_version?.endsWith(NEW_VERSION)) checkNewVersion(body);
  forbid(body, cloud === "bedrock" ? ["model", "thread", "stream"] : ["model", "thread"]);
  checkBetas(request, body.anthropic_beta ?? []);
  return body;
}

/** Without a framing, the answer is not streamed. */
export function claudeJob(request: ApiRequest, model: string, body: MessagesRequest, framing?: Framing): Job {
  if (body.max_tokens === undefined) refuse("max_tokens: Field required");
  checkMessages(request, model, body);
  const question = questionOf(body);
  return {
    model,
    stream: framing !== undefined,
    prompt: question.prompt,
    reply(behaviour) {
      const answer = answerTo(request, question, behaviour, "toolu_");
      const message = new Message(request, model, answer, behaviour.omitUsage);
      remember(request, body, message.id, answer.toolCalls);
      if (!framing) return { tokens: answer.tokens, body: message.whole() };
      const frames = Array.from(message.events(), ({ role, event }) => ({ role, data: framing.frame(event) }));
      return { tokens: answer.tokens, format: framing, frames };
    },
  };
}

function readDirect(request: ApiRequest): { model: string; body: MessagesRequest } {
  if (request.bytes.length > MAX_REQUEST_BYTES) refuse("Request exceeds the maximum size", { status: 413 });
  const version = request.headers["anthropic-version"] ?? refuse("anthropic-version: header is required");
  if (!VERSIONS.includes(version)) refuse(`anthropic-version: "${version}" is not a valid version`);
  checkBetas(request, request.headers["anthropic-beta"]?.split(",") ?? []);
  const body = readMessagesRequest(request, request.body);
  forbid(body, ["anthropic_version", "anthropic_beta"]);
  if (version === NEW_VERSION) checkNewVersion(body);
  return { model: body.model ?? refuse("model: Field required"), body };
}

function checkBetas({ account }: ApiRequest, flags: readonly string[]): void {
  const unknown = flags.find((flag) => !BETA_FLAG.test(flag.trim()));
  if (unknown === undefined || account.options.allowUnknownFields) return;
  refuse(`Unexpected value(s) \`${unknown}\` for the \`anthropic-beta\` header.`);
}

function forbid(body: MessagesRequest, fields: readonly (keyof MessagesRequest)[]): void {
  for (const field of fields) if (body[field] !== undefined) refuse(`${field}: Extra inputs are not permitted`);
}

function questionOf(body: MessagesRequest): Question {
  const { messages, tool_choice: choice } = body;
  const tools = (choice?.type === "none" ? [] : body.clientTools).filter(({ name }) => name === (choice?.name ?? name));
  return {
    prompt: textOf(messages.findLast(({ role, content }) => role === "user" && textOf(content))?.content),
    tools: tools.map(({ name, input_schema }) => ({ name, schema: input_schema })),
    mustCall: choice?.type === "any" || choice?.type === "tool",
    toolResults: sinceLast(messages, ({ role }) => role === "assistant")
      .flatMap(({ content }) => content)
      .flatMap((block) => (block.type === "tool_result" ? [textOf(block.content)] : [])),
    thinks: body.thinking !== undefined && body.thinking.type !== "disabled",
    outputSchema: body.output_config?.format?.schema,
    maxTokens: body.max_tokens,
  };
}
