import type { Conversation, MediaPart, Part, Tool } from "../../canonical/request.ts";
import { type JsonObject, RawJson } from "../../wire/json-write.ts";
import type { Job } from "../codec.ts";
import { claudeOutputSchema, claudeSettings, claudeStrict, keptCacheMarks } from "../shared/claude.ts";
import { splitSystem, withTrimmedPrefill } from "../shared/legalise.ts";
import type { Losses } from "../shared/losses.ts";
import { formatOf, lackMedia, plainText, publicUrl } from "../shared/media.ts";
import { JSON_ONLY } from "../shared/openai.ts";
import { toolSchema } from "../shared/schema.ts";
import { lackSampling } from "../shared/settings.ts";
import { argumentsObject } from "../shared/tools.ts";
import { textBlock } from "./survey.ts";

const IMAGE_FORMATS = ["png", "jpeg", "gif", "webp"];
const MAX_USER_LENGTH = 256;

export function encode(source: Conversation, job: Job): JsonObject {
  const conversation = withTrimmedPrefill(source);
  const { tools, format, user } = conversation;
  const { losses } = job;
  const marks = keptCacheMarks(conversation, job);
  const marked = (block: JsonObject, from: Part | Tool): JsonObject =>
    marks.has(from)
      ? { ...block, cache_control: { type: "ephemeral", ttl: from.cache === "1h" ? "1h" : undefined } }
      : block;
  const blocks = (parts: readonly Part[]): JsonObject[] => parts.map((part) => marked(encodePart(part, losses), part));

  const { system, spoken } = splitSystem(conversation);
  if (format && !format.schema) {
    losses.hint(format.path);
    system.push({ type: "text", text: JSON_ONLY });
  }
  const schema = format?.schema && claudeOutputSchema(format.schema, format.path, losses);
  const { thinking, effort, temperature, topP, topK } = claudeSettings(conversation, job);
  const prompt = {
    model: job.target.model,
    system: system.length > 0 ? blocks(system) : undefined,
    messages: spoken.map(({ role, parts }) => ({ role, content: blocks(parts) })),
    tools: tools.length > 0 ? tools.map((tool) => marked(encodeTool(tool, losses), tool)) : undefined,
    tool_choice: encodeChoice(conversation),
    thinking,
    output_config:
      schema || effort
        ? { effort, format: schema ? { type: "json_schema", schema: new RawJson(schema) } : undefined }
        : undefined,
  };
  if (job.counting) return prompt;
  lackSampling(conversation.sampling, ["seed", "presence_penalty", "frequency_penalty"], losses);
  // Anthropic refuses an id that looks like an email address.
  const userFits = user && user.id.length <= MAX_USER_LENGTH && !user.id.includes("@");
  if (user && !userFits) losses.hint(user.path);
  return {
    ...prompt,
    temperature,
    top_p: topP,
    top_k: topK,
    stop_sequences: stopSequences(conversation, losses),
    metadata: userFits ? { user_id: user.id } : undefined,
    stream: job.request.stream || undefined,
  };
}

function stopSequences({ stop }: Conversation, losses: Losses): string[] | undefined {
  const usable = stop?.sequences.filter((sequence) => sequence.trim() !== "") ?? [];
  if (stop && usable.length < stop.sequences.length)
    losses.unsupported(stop.path, "cannot be only white space at this provider");
  return usable.length > 0 ? usable : undefined;
}

function encodePart(part: Part, losses: Losses): JsonObject {
  switch (part.type) {
    case "text":
      return textBlock(part.text);
    case "media":
      return encodeMedia(part, losses);
    case "reasoning":
      if (part.signature?.redacted) return { type: "redacted_thinking", data: part.signature.value };
      return { type: "thinking", thinking: part.text, signature: part.signature?.value ?? "" };
    case "tool-call":
      return { type: "tool_use", id: part.id, name: part.name, input: argumentsObject(part.arguments) };
    case "tool-result": {
      const content = part.content.map((each) => encodePart(each, losses));
      if (content.length === 0 && part.isError) content.push(textBlock("The tool failed."));
      return {
        type: "tool_result",
        tool_use_id: part.callId,
        content: content.length > 0 ? content : undefined,
        is_error: part.isError,
      };
    }
  }
}

function encodeMedia(media: MediaPart, losses: Losses): JsonObject {
  const source = sourceOf(media);
  if (!source) return textBlock(lackMedia(media, losses));
  if (media.detail && media.detail !== "auto") losses.hint(`${media.path}.detail`);
  if (media.kind === "image") return { type: "image", source };
  return { type: "document", source, title: media.name, citations: media.cite ? { enabled: true } : undefined };
}

function sourceOf(media: MediaPart): JsonObject | undefined {
  const text = plainText(media);
  if (text !== undefined) return { type: "text", media_type: "text/plain", data: text };
  const format = formatOf(media.mediaType) ?? "";
  if (format !== "pdf" && !IMAGE_FORMATS.includes(format)) return undefined;
  if (media.url === undefined)
    return { type: "base64", media_type: format === "pdf" ? media.mediaType : `image/${format}`, data: media.base64 };
  return publicUrl(media) ? { type: "url", url: media.url } : undefined;
}

function encodeTool(tool: Tool, losses: Losses): JsonObject {
  return {
    name: tool.name,
    description: tool.description,
    input_schema: toolSchema(tool),
    strict: claudeStrict(tool, losses),
  };
}

function encodeChoice({ toolChoice, oneCallAtATime }: Conversation): JsonObject | undefined {
  if (toolChoice === "none") return { type: "none" };
  if (!toolChoice && !oneCallAtATime) return undefined;
  const serial = { disable_parallel_tool_use: oneCallAtATime && true };
  if (typeof toolChoice === "object") return { type: "tool", name: toolChoice.name, ...serial };
  return { type: toolChoice === "required" ? "any" : "auto", ...serial };
}
