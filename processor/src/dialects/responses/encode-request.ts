import type { Content, Conversation, Part, Turn } from "../../canonical/request.ts";
import type { JsonObject } from "../../wire/json-write.ts";
import type { Job } from "../codec.ts";
import { lackCacheMarksAndCitations } from "../shared/legalise.ts";
import type { Losses } from "../shared/losses.ts";
import { fileName, joinText, lackMedia, plainText, publicUrl, withErrorInWords } from "../shared/media.ts";
import { encodeFunction, encodeSchemaFormat, openAiEffort, openAiUser, turnsMentioningJson } from "../shared/openai.ts";
import { lackSampling } from "../shared/settings.ts";
import { inputText } from "./survey.ts";

export function encode(conversation: Conversation, job: Job): JsonObject {
  const { tools, toolChoice, format, sampling, reasoning, stop } = conversation;
  const { losses, target } = job;
  lackCacheMarksAndCitations(conversation, job);
  const effort = openAiEffort(reasoning);
  const prompt = {
    model: target.model,
    input: turnsMentioningJson(conversation).flatMap((turn) => encodeTurn(turn, losses)),
    // Here a function is strict unless it says otherwise.
    tools:
      tools.length > 0
        ? tools.map((tool) => ({
            type: "function",
            ...encodeFunction({ ...tool, strict: tool.strict ?? false }, losses),
          }))
        : undefined,
    tool_choice: typeof toolChoice === "object" ? { type: "function", name: toolChoice.name } : toolChoice,
    parallel_tool_calls: conversation.oneCallAtATime && false,
    text: format && {
      format: format.schema
        ? { type: "json_schema", ...encodeSchemaFormat(format, format.schema, losses) }
        : { type: "json_object" },
    },
    reasoning: reasoning && { effort, summary: reasoning.shown && effort !== "none" ? "auto" : undefined },
  };
  if (job.counting) return prompt;
  lackSampling(sampling, ["top_k", "seed", "presence_penalty", "frequency_penalty"], losses);
  if (stop) losses.unsupported(stop.path);
  return {
    ...prompt,
    temperature: sampling.temperature?.value,
    top_p: sampling.top_p?.value,
    user: openAiUser(conversation, losses),
    // The client cannot refer to a stored response, so reasoning travels with the conversation.
    store: false,
    include: reasoning || target.capabilities.features.reasoning ? ["reasoning.encrypted_content"] : undefined,
    stream: job.request.stream || undefined,
  };
}

function encodeTurn({ role, parts }: Turn, losses: Losses): JsonObject[] {
  if (role === "assistant") return parts.flatMap(assistantItem);
  if (role !== "user") return [{ role, content: joinText(parts) }];
  const items = parts
    .filter((part) => part.type === "tool-result")
    .map((result): JsonObject => {
      const content = withErrorInWords(result);
      const output = content.some((part) => part.type === "media")
        ? content.map((part) => encodeContent(part, losses))
        : joinText(content);
      return { type: "function_call_output", call_id: result.callId, output };
    });
  const content = parts
    .filter((part) => part.type === "text" || part.type === "media")
    .map((part) => encodeContent(part, losses));
  return content.length > 0 ? [...items, { role, content }] : items;
}

function assistantItem(part: Part): JsonObject[] {
  if (part.type === "text") return [{ role: "assistant", content: part.text }];
  if (part.type === "tool-call")
    return [{ type: "function_call", call_id: part.id, name: part.name, arguments: part.arguments || "{}" }];
  if (part.type !== "reasoning") return [];
  const { text, signature } = part;
  if (!signature?.value)
    return text ? [{ type: "reasoning", summary: [], content: [{ type: "reasoning_text", text }] }] : [];
  const summary = text ? [{ type: "summary_text", text }] : [];
  return [{ type: "reasoning", id: signature.itemId, summary, encrypted_content: signature.value }];
}

function encodeContent(part: Content, losses: Losses): JsonObject {
  if (part.type === "text") return inputText(part.text);
  const text = plainText(part);
  if (text !== undefined) return inputText(text);
  const url = publicUrl(part);
  if (url && part.kind === "image") return { type: "input_image", image_url: url, detail: part.detail ?? "auto" };
  if (!url || part.kind !== "document") return inputText(lackMedia(part, losses));
  if (part.url) return { type: "input_file", file_url: url };
  return { type: "input_file", filename: fileName(part), file_data: url };
}
