import { z } from "zod";
import { thinking } from "../anthropic/request.ts";
import { checkSettings } from "../anthropic/rules.ts";
import { type ApiRequest, refuse } from "../api.ts";
import { anyObject, firstRepeated, parseJson, read, unread } from "../shape.ts";

const MAX_IMAGES = 20;
const MAX_DOCUMENTS = 5;

/** Smithy's unions: an object with exactly one of these members. */
function oneOf<Shape extends z.ZodRawShape>(shape: Shape) {
  return z
    .strictObject(shape)
    .partial()
    .refine((value) => Object.keys(value).length === 1, "exactly one member must be set");
}

const toolName = z.string().regex(/^[a-zA-Z0-9_-]{1,64}$/);
const toolUseId = z.string().regex(/^[a-zA-Z0-9_.:-]{1,64}$/);
/** A lone line break passes, a lone space does not. */
const text = z.string().regex(/[^ ]/, "The text field in the ContentBlock object is blank.");
const cachePoint = z.strictObject({ type: z.literal("default"), ttl: z.enum(["5m", "1h"]).optional() });
const source = oneOf({ bytes: z.string().regex(/^[\w+/=]+$/), ...unread("s3Location text content") });
const image = z.object({ format: z.enum(["png", "jpeg", "gif", "webp"]), source });
const document = z.object({
  name: z.string().regex(/^(?!.*\s\s)[a-zA-Z0-9\s()[\]-]{1,200}$/, "The document file name has illegal characters."),
  source,
});

const block = oneOf({
  text,
  image,
  document,
  cachePoint,
  toolUse: z.object({ toolUseId, name: toolName, input: anyObject, type: z.string().optional() }),
  toolResult: z.object({
    toolUseId,
    content: z.array(oneOf({ text: z.string(), json: anyObject, image, document, ...unread("video searchResult") })),
    status: z.enum(["success", "error"]).optional(),
  }),
  reasoningContent: oneOf({
    reasoningText: z.object({ text: z.string(), signature: z.string().optional() }),
    redactedContent: z.string(),
  }),
  ...unread("audio citationsContent guardContent searchResult video"),
});

const toolSpec = z.strictObject({
  name: toolName,
  description: z.string().min(1).optional(),
  inputSchema: z.strictObject({ json: z.looseObject({ type: z.literal("object") }) }),
  strict: z.boolean().optional(),
});

const converseRequest = z.strictObject({
  messages: z.array(z.strictObject({ role: z.enum(["user", "assistant"]), content: z.array(block).min(1) })).min(1),
  system: z.array(oneOf({ text: z.string().min(1), cachePoint, ...unread("guardContent") })).optional(),
  inferenceConfig: z
    .strictObject({
      maxTokens: z.int().min(1).optional(),
      temperature: z.number().min(0).max(1).optional(),
      topP: z.number().min(0).max(1).optional(),
      stopSequences: z.array(z.string().min(1)).optional(),
    })
    .optional(),
  toolConfig: z
    .strictObject({
      tools: z.array(oneOf({ toolSpec, cachePoint, ...unread("systemTool") })).min(1),
      toolChoice: oneOf({ auto: anyObject, any: anyObject, tool: z.object({ name: toolName }) }).optional(),
    })
    .optional(),
  additionalModelRequestFields: z.object({ thinking: thinking.optional(), top_k: z.int().optional() }).optional(),
  outputConfig: z
    .object({
      textFormat: z.object({ structure: z.object({ jsonSchema: z.object({ schema: z.string() }) }) }).optional(),
    })
    .optional(),
  ...unread(
    "additionalModelResponseFieldPaths guardrailConfig performanceConfig promptVariables requestMetadata serviceTier",
  ),
});

export type ConverseRequest = z.infer<typeof converseRequest>;
type Block = z.infer<typeof block>;

export function readConverseRequest(request: ApiRequest, value: unknown): ConverseRequest {
  const body = read(request, converseRequest, value);
  const blocks = body.messages.flatMap(({ content }) => content);
  if (!body.toolConfig && blocks.some(({ toolUse, toolResult }) => toolUse ?? toolResult)) {
    refuse("The toolConfig field must be defined when using toolUse and toolResult content blocks.");
  }
  if (firstRepeated(blocks.flatMap(({ document }) => document?.name ?? []))) {
    refuse("Messages can't contain duplicate document names.");
  }
  const schema = body.outputConfig?.textFormat?.structure.jsonSchema.schema;
  if (schema !== undefined && parseJson(schema) === undefined) refuse("outputConfig: the schema is not valid JSON.");
  for (const [index, { content }] of body.messages.entries()) checkContent(request, content, `messages.${index}`);
  checkTurns(body.messages);

  const { model = "" } = request.params;
  const { maxTokens, temperature, topP } = body.inferenceConfig ?? {};
  const choice = body.toolConfig?.toolChoice;
  const settings = { ...body.additionalModelRequestFields, max_tokens: maxTokens, temperature, top_p: topP };
  checkSettings(model, settings, Boolean(choice?.any ?? choice?.tool));
  return body;
}

function checkContent({ account, vendor }: ApiRequest, content: readonly Block[], path: string): void {
  const count = (member: keyof Block): number => content.filter((each) => member in each).length;
  if (count("image") > MAX_IMAGES || count("document") > MAX_DOCUMENTS)
    refuse(`${path}: too many images or documents.`);
  if (count("document") > 0 && count("text") === 0)
    refuse(`${path}: A text block must be included when using documents.`);
  for (const { toolResult, reasoningContent } of content) {
    if (toolResult?.status === "error" && toolResult.content.length === 0) {
      refuse(`${path}: The content field of a toolResult cannot be empty when status value is error.`);
    }
    const { text = "", signature } = reasoningContent?.reasoningText ?? {};
    if (signature !== undefined && !account.hasSigned(vendor, text, signature)) {
      refuse(`The model returned the following errors: ${path}: Invalid \`signature\` in \`thinking\` block`);
    }
  }
}

function checkTurns(messages: ConverseRequest["messages"]): void {
  let awaited: string[] = [];
  for (const [index, { role, content }] of messages.entries()) {
    if (role === messages[index - 1]?.role) refuse("A conversation must alternate between user and assistant roles.");
    if (role === "user") {
      const answered = content.flatMap(({ toolResult }) => toolResult?.toolUseId ?? []);
      const missing = awaited.filter((id) => !answered.includes(id)).join(", ");
      if (missing) refuse(`Expected toolResult blocks at messages.${index}.content for the following Ids: ${missing}`);
      if (answered.length > awaited.length) {
        refuse(
          `The number of toolResult blocks at messages.${index}.content exceeds the number of toolUse blocks of previous turn.`,
        );
      }
    }
    awaited = content.flatMap(({ toolUse }) =>
      toolUse && toolUse.type !== "server_tool_use" ? [toolUse.toolUseId] : [],
    );
  }
}
