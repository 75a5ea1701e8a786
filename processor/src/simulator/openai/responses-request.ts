import { z } from "zod";
import { type ApiRequest, refuse } from "../api.ts";
import { anyObject, read, unread } from "../shape.ts";
import { checkMentionsJson, checkSampling, checkSchema, functionName, modelOf } from "./rules.ts";

const call_id = z.string().min(1).max(64);
const idWith = (prefix: string) => z.string().startsWith(prefix).nullish();
const strict = z.boolean().nullish();

const inputContent = z.union([
  z.string(),
  z.array(
    z.discriminatedUnion("type", [
      z.strictObject({ type: z.literal("input_text"), text: z.string(), ...unread("prompt_cache_breakpoint") }),
      z.object({
        type: z.literal("input_image"),
        image_url: z
          .string()
          .regex(/^(https?:|data:image\/)/)
          .nullish(),
      }),
      z.object({
        type: z.literal("input_file"),
        file_data: z
          .string()
          .regex(/^data:(?!audio|video)/)
          .nullish(),
      }),
    ]),
  ),
]);

const outputContent = z.union([
  z.string(),
  z.array(
    z.discriminatedUnion("type", [
      z.object({ type: z.literal("output_text"), text: z.string() }),
      z.object({ type: z.literal("refusal"), refusal: z.string() }),
    ]),
  ),
]);

const functionTool = z.object({
  type: z.literal("function"),
  name: functionName,
  parameters: anyObject.nullish(),
  strict,
});
const customTool = z.object({ type: z.literal("custom"), name: functionName });
const tool = z.discriminatedUnion("type", [
  functionTool,
  customTool,
  z.object({ type: z.literal("namespace"), name: z.string(), tools: z.array(z.union([functionTool, customTool])) }),
  z.object({
    type: z.enum(
      `web_search web_search_2025_08_26 web_search_preview web_search_preview_2025_03_11 file_search code_interpreter
      image_generation mcp computer computer_use_preview local_shell shell apply_patch tool_search`.split(/\s+/) as [
        "mcp",
      ],
    ),
  }),
]);

const message = { type: z.literal("message"), id: idWith("msg") };
const item = z.discriminatedUnion("type", [
  z.discriminatedUnion("role", [
    z.object({ ...message, role: z.enum(["user", "system", "developer"]), content: inputContent }),
    z.object({ ...message, role: z.literal("assistant"), content: outputContent }),
  ]),
  z.object({ type: z.literal("function_call"), id: idWith("fc"), call_id, name: functionName, arguments: z.string() }),
  z.object({ type: z.literal("custom_tool_call"), id: idWith("ctc"), call_id, name: functionName, input: z.string() }),
  z.object({ type: z.literal("function_call_output"), call_id, output: inputContent }),
  z.object({ type: z.literal("custom_tool_call_output"), call_id, output: inputContent }),
  z.object({
    type: z.literal("reasoning"),
    id: idWith("rs"),
    summary: z.array(anyObject),
    encrypted_content: z.string().nullish(),
  }),
  z.object({ type: z.literal("additional_tools"), tools: z.array(tool) }),
]);

/** Items of the tools that OpenAI defines, and the like. Their content is not checked. */
const OPAQUE_ITEM = /^(?!function_|custom_)\w+_(call|output)$|^mcp_|^compaction|^item_reference$/;

const responsesRequest = z.strictObject({
  model: z.string().optional(),
  input: z.union([z.string(), z.array(anyObject)]).optional(),
  instructions: z.string().nullish(),
  tools: z.array(tool).nullish(),
  tool_choice: z
    .union([
      z.enum(["none", "auto", "required"]),
      z.strictObject({ type: z.string(), name: z.string().optional(), ...unread("mode tools server_label") }),
    ])
    .nullish(),
  text: z
    .object({
      format: z
        .discriminatedUnion("type", [
          z.object({ type: z.enum(["text", "json_object"]) }),
          z.object({ type: z.literal("json_schema"), name: functionName, schema: anyObject, strict }),
        ])
        .nullish(),
    })
    .nullish(),
  reasoning: z
    .object({ effort: z.enum(["none", "minimal", "low", "medium", "high", "xhigh", "max"]).nullish() })
    .nullish(),
  include: z.array(z.string()).nullish(),
  max_output_tokens: z.int().min(16).nullish(),
  temperature: z.number().min(0).max(2).nullish(),
  top_p: z.number().min(0).max(1).nullish(),
  previous_response_id: z.string().nullish(),
  store: z.boolean().nullish(),
  stream: z.boolean().nullish(),
  stream_options: z.strictObject(unread("include_obfuscation")).nullish(),
  ...unread(`access_programs background background_options client_metadata context_management conversation image
    max_tool_calls metadata moderation parallel_tool_calls prompt prompt_cache_key prompt_cache_options
    prompt_cache_retention safety_identifier service_tier storage_routing top_logprobs truncation user`),
});

export type Item = z.infer<typeof item> | { readonly type: "opaque" };
export type CallableTool = (z.infer<typeof functionTool> | z.infer<typeof customTool>) & {
  readonly namespace?: string;
};

export type ResponsesRequest = z.infer<typeof responsesRequest> & {
  readonly model: string;
  readonly items: readonly Item[];
  readonly callable: readonly CallableTool[];
};

export function readResponsesRequest(request: ApiRequest): ResponsesRequest {
  const parsed = read(request, responsesRequest, request.body);
  const input = typeof parsed.input === "string" ? [{ role: "user", content: parsed.input }] : (parsed.input ?? []);
  if (input.length === 0 && !parsed.previous_response_id && !("prompt" in parsed || "conversation" in parsed)) {
    refuse('One of "input" or "previous_response_id" or "prompt" or "conversation" must be provided.', {
      param: "input",
    });
  }
  const items = input.map((given, index): Item => {
    const typed = { type: "message", ...given };
    return OPAQUE_ITEM.test(typed.type) ? { type: "opaque" } : read(request, item, typed, `input.${index}`);
  });
  const offered = [
    ...(parsed.tools ?? []),
    ...items.flatMap((each) => (each.type === "additional_tools" ? each.tools : [])),
  ];
  const body = { ...parsed, model: modelOf(request, parsed.model), items, callable: offered.flatMap(callableIn) };

  checkSampling(body.model, body.reasoning?.effort, body.temperature);
  for (const each of body.callable) if (each.type === "function") checkSchema(each.parameters, each.strict, each.name);
  const forced = typeof body.tool_choice === "object" && body.tool_choice?.type === "function" && body.tool_choice;
  if (
    (forced && !body.callable.some(({ name }) => name === forced.name)) ||
    (body.tool_choice === "required" && offered.length === 0)
  ) {
    refuse("Tool choice not found in 'tools' parameter.", { param: "tool_choice" });
  }
  const format = body.text?.format;
  if (format?.type === "json_object") checkMentionsJson(body.input ?? "", "input");
  if (format?.type === "json_schema") checkSchema(format.schema, format.strict, "text.format.schema");
  checkReasoning(request, body);
  checkPairs(request, body);
  return body;
}

function callableIn(offered: z.infer<typeof tool>): CallableTool[] {
  if (offered.type === "namespace") return offered.tools.map((inner) => ({ ...inner, namespace: offered.name }));
  return offered.type === "function" || offered.type === "custom" ? [offered] : [];
}

function checkReasoning({ account, vendor }: ApiRequest, { items, store }: ResponsesRequest): void {
  for (const [index, each] of items.entries()) {
    if (each.type !== "reasoning") continue;
    const next = items[index + 1];
    // A stored item remembers the id of the one that followed it.
    const lostId = each.id && store !== false && next?.type === "message" && !next.id;
    if (!next || lostId || (next.type === "message" && next.role !== "assistant")) {
      refuse(`Item '${each.id}' of type 'reasoning' was provided without its required following item.`, {
        param: "input",
      });
    }
    if (each.encrypted_content) {
      if (account.hasSigned(vendor, "reasoning", each.encrypted_content)) continue;
      refuse(`The encrypted content for item ${each.id} could not be verified.`, { code: "invalid_encrypted_content" });
    }
    const isStored = store !== false && each.id?.startsWith(`rs_${account.name}`);
    if (!isStored && !account.options.allowForeignState)
      refuse(`Item with id '${each.id}' not found.`, { status: 404 });
  }
}

function checkPairs({ account }: ApiRequest, body: ResponsesRequest): void {
  const previousId = body.previous_response_id;
  const previous = previousId ? account.responses.get(previousId) : { output: [] };
  if (!previous && !account.options.allowForeignState) {
    const details = { param: "previous_response_id", code: "previous_response_not_found" };
    refuse(`Previous response with id '${previousId}' not found.`, details);
  }
  if (!previous || "conversation" in body) return;
  const awaited = new Set(previous.output.flatMap((each) => each.call_id ?? []));
  const called = new Set(awaited);
  for (const each of body.items) {
    if (!("call_id" in each)) continue;
    if ("output" in each) {
      if (!called.has(each.call_id))
        refuse(`No tool call found for function call output with call_id ${each.call_id}.`, { param: "input" });
      awaited.delete(each.call_id);
    } else {
      called.add(each.call_id);
      awaited.add(each.call_id);
    }
  }
  for (const id of awaited) refuse(`No tool output found for function call ${id}.`, { param: "input" });
}
