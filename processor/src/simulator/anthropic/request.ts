import { z } from "zod";
import type { ApiRequest } from "../api.ts";
import { anyObject, read, unread } from "../shape.ts";

const cache_control = z
  .strictObject({ type: z.literal("ephemeral"), ttl: z.enum(["5m", "1h"]).optional(), ...unread("scope") })
  .nullish();
const toolId = z.string().regex(/^[a-zA-Z0-9_-]+$/);
const toolName = z.string().regex(/^[a-zA-Z0-9_-]{1,128}$/);

const text = z.strictObject({
  type: z.literal("text"),
  text: z.string().regex(/\S/, "text content blocks must contain non-whitespace text"),
  citations: z.array(anyObject).nullish(),
  cache_control,
});

const remote = [
  z.strictObject({ type: z.literal("url"), url: z.string().regex(/^https?:/) }),
  z.strictObject({ type: z.literal("file"), file_id: z.string() }),
] as const;
const inline = (mediaTypes: string[]) =>
  z.strictObject({ type: z.literal("base64"), media_type: z.enum(mediaTypes), data: z.string().regex(/^[\w+/=-]+$/) });

const image = z.strictObject({
  type: z.literal("image"),
  source: z.discriminatedUnion("type", [inline(["image/jpeg", "image/png", "image/gif", "image/webp"]), ...remote]),
  cache_control,
  ...unread("transformations"),
});

const document = z.strictObject({
  type: z.literal("document"),
  source: z.discriminatedUnion("type", [
    inline(["application/pdf"]),
    ...remote,
    z.object({ type: z.enum(["text", "content"]) }),
  ]),
  cache_control,
  ...unread("citations context title"),
});

/** Blocks of the tools that Anthropic runs itself, and the like. Their content is not checked. */
const opaque = z.object({
  type: z.enum([
    "search_result",
    "tool_reference",
    "server_tool_use",
    "web_search_tool_result",
    "web_fetch_tool_result",
    "advisor_tool_result",
    "code_execution_tool_result",
    "bash_code_execution_tool_result",
    "text_editor_code_execution_tool_result",
    "tool_search_tool_result",
    "mcp_tool_use",
    "mcp_tool_result",
    "mcp_tool_listing",
    "container_upload",
    "compaction",
    "tool_addition",
    "tool_removal",
    "fallback",
  ]),
  cache_control,
});

const block = z.discriminatedUnion("type", [
  text,
  image,
  document,
  opaque,
  z.strictObject({ type: z.literal("thinking"), thinking: z.string(), signature: z.string() }),
  z.strictObject({ type: z.literal("redacted_thinking"), data: z.string() }),
  z.strictObject({
    type: z.literal("tool_use"),
    id: toolId,
    name: z.string().min(1),
    input: anyObject,
    cache_control,
    ...unread("caller toolset_name"),
  }),
  z.strictObject({
    type: z.literal("tool_result"),
    tool_use_id: toolId,
    content: z.union([z.string(), z.array(z.discriminatedUnion("type", [text, image, document, opaque]))]).optional(),
    is_error: z.boolean().optional(),
    cache_control,
    ...unread("status toolset_name"),
  }),
]);

const clientTool = z.strictObject({
  name: toolName,
  input_schema: z.looseObject({ type: z.literal("object") }),
  description: z.string().optional(),
  strict: z.boolean().optional(),
  cache_control,
  ...unread("type allowed_callers defer_loading eager_input_streaming input_examples"),
});

export const thinking = z.discriminatedUnion("type", [
  z.object({ type: z.literal("enabled"), budget_tokens: z.int().min(1024) }),
  z.object({ type: z.enum(["adaptive", "disabled"]) }),
]);

const messagesRequest = z.strictObject({
  model: z.string().optional(),
  anthropic_version: z.string().optional(),
  anthropic_beta: z.array(z.string()).optional(),
  max_tokens: z.int().min(0).optional(),
  system: z.union([z.string(), z.array(text)]).optional(),
  messages: z
    .array(
      z.strictObject({
        role: z.enum(["user", "assistant", "system"]),
        content: z.union([z.string(), z.array(z.unknown())]),
        ...unread("clear_at output_config"),
      }),
    )
    .min(1)
    .max(100_000),
  tools: z.array(anyObject).optional(),
  tool_choice: z
    .strictObject({
      type: z.enum(["auto", "any", "tool", "none"]),
      name: z.string().optional(),
      disable_parallel_tool_use: z.boolean().optional(),
    })
    .optional(),
  thinking: thinking.optional(),
  output_config: z
    .object({
      effort: z.enum(["low", "medium", "high", "xhigh", "max"]).nullish(),
      format: z.strictObject({ type: z.literal("json_schema"), schema: anyObject }).nullish(),
    })
    .optional(),
  metadata: z.strictObject({ user_id: z.string().max(512).nullish() }).optional(),
  stream: z.boolean().optional(),
  stop_sequences: z.array(z.string().regex(/\S/, "each stop sequence must contain non-whitespace")).optional(),
  temperature: z.number().min(0).max(1).optional(),
  top_p: z.number().min(0).max(1).optional(),
  top_k: z.int().min(0).optional(),
  thread: z
    .discriminatedUnion("type", [
      z.object({ type: z.literal("create") }),
      z.object({ type: z.literal("continue"), previous_message_id: z.string() }),
    ])
    .nullish(),
  service_tier: z.enum(["auto", "standard_only"]).optional(),
  cache_control,
  ...unread(`billing_policy compaction container context_management diagnostics fallback_credit_token fallbacks
    inference_geo mcp_servers output_format resumption server_timeout_minutes speed`),
});

export type Block = z.infer<typeof block>;

export interface Turn {
  readonly role: string;
  readonly content: readonly Block[];
}

export type MessagesRequest = Omit<z.infer<typeof messagesRequest>, "messages"> & {
  readonly messages: readonly Turn[];
  /** The tools that the caller runs. */
  readonly clientTools: readonly z.infer<typeof clientTool>[];
};

export function readMessagesRequest(request: ApiRequest, value: unknown): MessagesRequest {
  const body = read(request, messagesRequest, value);
  const messages = body.messages.map(({ role, content }, index) => {
    const blocks = typeof content !== "string" ? content : content === "" ? [] : [{ type: "text", text: content }];
    return { role, content: read(request, z.array(block), blocks, `messages.${index}.content`) };
  });
  const clientTools = (body.tools ?? []).flatMap((tool, index) => {
    if ((tool.type ?? "custom") === "custom") return [read(request, clientTool, tool, `tools.${index}.custom`)];
    read(request, z.string().regex(/_\d{8}$|^mcp_toolset$|^tool_search_tool_/), tool.type, `tools.${index}.type`);
    return [];
  });
  return { ...body, messages, clientTools };
}
