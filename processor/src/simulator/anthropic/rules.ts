import { type ApiRequest, refuse } from "../api.ts";
import { firstRepeated, subschemas } from "../shape.ts";
import type { MessagesRequest, Turn } from "./request.ts";

const MAX_CACHE_MARKS = 4;
const UNSUPPORTED_KEYWORDS =
  "oneOf not minimum maximum exclusiveMinimum exclusiveMaximum multipleOf minLength maxLength maxItems".split(" ");

/** 4.5 for `claude-sonnet-4-5-20250929`. NaN, which fails every comparison, for a name that does not say. */
function generationOf(model: string): number {
  const [, major, minor = "0"] = /claude-(?:[a-z]+-)?(\d)(?:-(\d)(?!\d))?/.exec(model) ?? [];
  return Number(`${major}.${minor}`);
}

export type Settings = Pick<MessagesRequest, "thinking" | "max_tokens" | "temperature" | "top_p" | "top_k">;

/** Claude's rules for sampling and thinking, which hold on every cloud and through Converse too. */
export function checkSettings(model: string, settings: Settings, forcesTool: boolean): void {
  const { thinking, max_tokens, temperature, top_p, top_k } = settings;
  const generation = generationOf(model);
  if (generation >= 4.1 && temperature !== undefined && top_p !== undefined) {
    refuse("`temperature` and `top_p` cannot both be specified for this model. Please use only one.");
  }
  if (generation >= 4.7 && ((temperature ?? 1) !== 1 || (top_p ?? 1) < 0.99 || top_k !== undefined)) {
    refuse("`temperature`, `top_p` and `top_k` are not supported for this model.");
  }
  if (thinking?.type === "adaptive" && generation <= 4.5) refuse("adaptive thinking is not supported on this model");
  if (thinking?.type !== "enabled") return;
  if (generation >= 4.7)
    refuse('"thinking.type.enabled" is not supported for this model. Use "thinking.type.adaptive".');
  if (thinking.budget_tokens >= (max_tokens ?? Infinity))
    refuse("`max_tokens` must be greater than `thinking.budget_tokens`.");
  if (forcesTool) refuse("Thinking may not be enabled when tool_choice forces tool use.");
  if ((temperature ?? 1) !== 1) refuse("`temperature` may only be set to 1 when thinking is enabled.");
  if (top_k !== undefined) refuse("`top_k` must be unset when thinking is enabled.");
}

export function checkMessages(request: ApiRequest, model: string, body: MessagesRequest): void {
  const { messages, tool_choice: choice } = body;
  checkSettings(model, body, choice?.type === "any" || choice?.type === "tool");
  checkTools(body);
  checkPairs(messages);
  for (const [index, { role, content }] of messages.entries()) {
    const isPrefill = role === "assistant" && index === messages.length - 1;
    if (content.length === 0 && !isPrefill) refuse(`messages.${index}: all messages must have non-empty content`);
    for (const [position, block] of content.entries()) {
      if (block.type !== "thinking" || request.account.hasSigned(request.vendor, block.thinking, block.signature))
        continue;
      refuse(`messages.${index}.content.${position}: Invalid \`signature\` in \`thinking\` block`);
    }
  }
  const last = messages.at(-1);
  if (last?.role === "assistant" && last.content.at(-1)?.type === "text" && generationOf(model) >= 4.6) {
    refuse("This model does not support assistant message prefill. The conversation must end with a user message.");
  }
  const markable = [body.system ?? [], body.tools ?? [], ...messages.map(({ content }) => content)].flat();
  const marks = markable.filter(
    (part) => typeof part === "object" && "cache_control" in part && part.cache_control,
  ).length;
  if (marks > MAX_CACHE_MARKS) refuse(`A maximum of 4 blocks with cache_control may be provided. Found ${marks}.`);
  if (body.output_config?.format) checkStrictSchema(body.output_config.format.schema, "output_config.format.schema");
}

/** What API version 2026-10-21 took away. */
export function checkNewVersion(body: MessagesRequest): void {
  for (const field of ["temperature", "top_p", "top_k"] as const) {
    if (body[field] !== undefined) refuse(`${field}: not supported in API version 2026-10-21`);
  }
  for (const { role, content } of body.messages) {
    for (const block of content) {
      if (role === "assistant" && block.type === "document")
        refuse("document blocks are not allowed in assistant turns");
      if (role === "user" && block.type === "text" && block.citations) refuse("citations are not allowed on user text");
    }
  }
}

function checkTools({ tools = [], clientTools, tool_choice: choice }: MessagesRequest): void {
  if (firstRepeated(clientTools.map(({ name }) => name))) refuse("tools: Tool names must be unique.");
  if (choice?.type === "any" && tools.length === 0) refuse("tool_choice may only be specified while providing tools");
  if (choice?.type === "tool" && !tools.some(({ name }) => name === choice.name)) {
    refuse(`Tool '${choice.name}' not found in provided tools`);
  }
  for (const { name, strict, input_schema } of clientTools)
    if (strict) checkStrictSchema(input_schema, `tools.${name}`);
}

function checkStrictSchema(root: unknown, path: string): void {
  for (const schema of subschemas(root)) {
    const keyword = UNSUPPORTED_KEYWORDS.find((name) => name in schema);
    if (keyword) refuse(`${path}: '${keyword}' is not supported`);
    if (Number(schema.minItems) > 1) refuse(`${path}: 'minItems' values other than 0 or 1 are not supported`);
    if (typeof schema.$ref === "string" && !schema.$ref.startsWith("#/"))
      refuse(`${path}: this '$ref' is not supported`);
    if (schema.type === "object" && schema.additionalProperties !== false) {
      refuse(`${path}: For 'object' type, 'additionalProperties' must be explicitly set to false`);
    }
  }
}

function checkPairs(messages: readonly Turn[]): void {
  const callIds = ({ content }: Turn): string[] =>
    content.flatMap((block) => (block.type === "tool_use" ? [block.id] : []));
  if (firstRepeated(messages.flatMap(callIds))) refuse("messages: `tool_use` ids must be unique");

  const awaited = new Set<string>();
  const checkAnswered = (index: number): void => {
    if (awaited.size === 0) return;
    const ids = [...awaited].join(", ");
    refuse(`messages.${index}: \`tool_use\` ids were found without \`tool_result\` blocks immediately after: ${ids}.`);
  };
  // Neighbours of one role count as one turn.
  for (const [index, turn] of messages.entries()) {
    if (turn.role === "assistant") {
      if (messages[index - 1]?.role !== "assistant") checkAnswered(index);
      for (const id of callIds(turn)) awaited.add(id);
      continue;
    }
    for (const block of turn.content) {
      if (block.type !== "tool_result") checkAnswered(index);
      else if (!awaited.delete(block.tool_use_id)) {
        refuse(`messages.${index}: unexpected \`tool_use_id\` found in \`tool_result\` blocks: ${block.tool_use_id}.`);
      }
    }
  }
  checkAnswered(messages.length - 1);
}
