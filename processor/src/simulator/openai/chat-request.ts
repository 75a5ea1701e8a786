import { z } from "zod";
import { type ApiRequest, refuse } from "../api.ts";
import { anyObject, read, unread } from "../shape.ts";
import { checkMentionsJson, checkSampling, checkSchema, functionName, isReasoningModel, modelOf } from "./rules.ts";

const MAX_CALL_ID = 40;

const text = z.object({ type: z.literal("text"), text: z.string() });
const userPart = z.discriminatedUnion("type", [
  text,
  z.object({ type: z.literal("image_url"), image_url: z.object({ url: z.string().regex(/^(https?:|data:image\/)/) }) }),
  z.object({ type: z.literal("input_audio"), input_audio: z.object({ data: z.string(), format: z.string() }) }),
  z.object({ type: z.literal("file"), file: anyObject }),
]);
const refusal = z.object({ type: z.literal("refusal"), refusal: z.string() });
const contentOf = <T>(part: z.ZodType<T>): z.ZodType<string | T[]> => z.union([z.string(), z.array(part).min(1)]);

const id = z.string().max(MAX_CALL_ID);
const toolCall = z.discriminatedUnion("type", [
  z.object({ type: z.literal("function"), id, function: z.object({ name: functionName, arguments: z.string() }) }),
  z.object({ type: z.literal("custom"), id, custom: z.object({ name: functionName, input: z.string() }) }),
]);

const message = z.discriminatedUnion("role", [
  z.object({ role: z.enum(["system", "developer"]), content: contentOf(text) }),
  z.object({ role: z.literal("user"), content: contentOf(userPart) }),
  z.object({ role: z.literal("tool"), content: contentOf(text), tool_call_id: id }),
  z.object({ role: z.literal("function"), content: z.string().nullable(), name: z.string() }),
  z.object({
    role: z.literal("assistant"),
    content: contentOf(z.union([text, refusal])).nullish(),
    tool_calls: z.array(toolCall).min(1).nullish(),
    function_call: anyObject.nullish(),
    audio: anyObject.nullish(),
    refusal: z.string().nullish(),
  }),
]);

const strict = z.boolean().nullish();
const tool = z.discriminatedUnion("type", [
  z.object({
    type: z.literal("function"),
    function: z.object({ name: functionName, parameters: anyObject.nullish(), strict }),
  }),
  z.object({ type: z.literal("custom"), custom: z.object({ name: functionName }) }),
]);

const chatRequest = z.strictObject({
  model: z.string().optional(),
  messages: z.array(message).min(1),
  tools: z.array(tool).max(128).nullish(),
  tool_choice: z
    .union([
      z.enum(["none", "auto", "required"]),
      z.object({
        type: z.enum(["function", "custom", "allowed_tools"]),
        function: z.object({ name: z.string() }).optional(),
      }),
    ])
    .nullish(),
  parallel_tool_calls: z.boolean().nullish(),
  response_format: z
    .discriminatedUnion("type", [
      z.object({ type: z.enum(["text", "json_object"]) }),
      z.object({
        type: z.literal("json_schema"),
        json_schema: z.object({ name: functionName, schema: anyObject.optional(), strict }),
      }),
    ])
    .nullish(),
  stream: z.boolean().nullish(),
  stream_options: z.object({ include_usage: z.boolean().nullish() }).nullish(),
  max_tokens: z.int().min(1).nullish(),
  max_completion_tokens: z.int().min(1).nullish(),
  temperature: z.number().min(0).max(2).nullish(),
  top_p: z.number().min(0).max(1).nullish(),
  stop: z.union([z.string(), z.array(z.string()).max(4)]).nullish(),
  reasoning_effort: z.enum(["none", "minimal", "low", "medium", "high", "xhigh", "max"]).nullish(),
  ...unread(`audio frequency_penalty function_call functions logit_bias logprobs metadata modalities moderation n
    prediction presence_penalty prompt_cache_key prompt_cache_options prompt_cache_retention safety_identifier seed
    service_tier store top_logprobs user verbosity web_search_options`),
});

export type ChatRequest = z.infer<typeof chatRequest> & { model: string };

export function readChatRequest(request: ApiRequest): ChatRequest {
  const parsed = read(request, chatRequest, request.body);
  const body = { ...parsed, model: modelOf(request, parsed.model) };
  checkModel(body);
  checkTools(body);
  checkPairs(body.messages);
  if (body.stream_options && !body.stream) {
    refuse("The 'stream_options' parameter is only allowed when 'stream' is enabled.", { param: "stream_options" });
  }
  const format = body.response_format;
  if (format?.type === "json_object") checkMentionsJson(body.messages, "messages");
  if (format?.type === "json_schema")
    checkSchema(format.json_schema.schema, format.json_schema.strict, "response_format");
  return body;
}

function checkModel({ model, max_tokens, messages, reasoning_effort, temperature }: ChatRequest): void {
  if (isReasoningModel(model) && typeof max_tokens === "number") {
    refuse(
      "Unsupported parameter: 'max_tokens' is not supported with this model. Use 'max_completion_tokens' instead.",
      {
        param: "max_tokens",
        code: "unsupported_parameter",
      },
    );
  }
  checkSampling(model, reasoning_effort, temperature);
  const instruction = messages.find(({ role }) => role === "system" || role === "developer");
  if (instruction && model.startsWith("o1-mini")) {
    refuse(`Unsupported value: this model does not support the role '${instruction.role}'.`, {
      code: "unsupported_value",
    });
  }
}

function checkTools(body: ChatRequest): void {
  const tools = body.tools ?? [];
  for (const param of ["tool_choice", "parallel_tool_calls"] as const) {
    if (tools.length > 0 || (body[param] ?? undefined) === undefined) continue;
    refuse(`Invalid value for '${param}': '${param}' is only allowed when 'tools' are specified.`, { param });
  }
  const functions = tools.flatMap((offered) => (offered.type === "function" ? [offered.function] : []));
  for (const { name, parameters, strict } of functions) checkSchema(parameters, strict, name);
  const forced = typeof body.tool_choice === "object" ? body.tool_choice?.function?.name : undefined;
  if (forced !== undefined && !functions.some(({ name }) => name === forced)) {
    refuse(`Invalid value for 'tool_choice': no function named '${forced}' was specified.`, { param: "tool_choice" });
  }
}

function checkPairs(messages: ChatRequest["messages"]): void {
  let awaited = new Set<string>();
  const checkAnswered = (): void => {
    if (awaited.size === 0) return;
    const rule = "An assistant message with 'tool_calls' must be followed by tool messages responding to each";
    refuse(`${rule} 'tool_call_id'. These did not have responses: ${[...awaited].join(", ")}`, { param: "messages" });
  };
  for (const [index, turn] of messages.entries()) {
    const param = `messages.[${index}]`;
    if (turn.role === "tool") {
      if (awaited.delete(turn.tool_call_id)) continue;
      refuse("Messages with role 'tool' must be a response to a preceding message with 'tool_calls'.", { param });
    }
    checkAnswered();
    if (turn.role !== "assistant") continue;
    if ((turn.content ?? turn.tool_calls ?? turn.function_call ?? turn.audio ?? turn.refusal ?? null) === null) {
      refuse("Invalid value for 'content': expected a string, got null.", { param: `${param}.content` });
    }
    awaited = new Set(turn.tool_calls?.map((call) => call.id));
  }
  checkAnswered();
}
