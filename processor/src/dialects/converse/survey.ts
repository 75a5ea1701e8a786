import type { RequestHead } from "../../wire/http.ts";
import type { Json } from "../../wire/json.ts";
import { itemsAt } from "../shared/reading.ts";
import { type Survey, someItems } from "../shared/survey.ts";

export const SETTINGS = { temperature: "temperature", topP: "top_p", stopSequences: "stop" } as const;
export const MODEL_SETTINGS = { top_k: "top_k" } as const;
export const MEDIA_KINDS = ["image", "document", "audio", "video"] as const;

/** A token count wraps the request whose tokens it counts. Undefined if that is a model's own body, in base64. */
export function promptOf(body: Json): Json | undefined {
  const input = body.get("input");
  return input ? input.get("converse") : body;
}

export function survey(whole: Json, found: Survey, _head: RequestHead, counting: boolean): void {
  const body = counting ? whole.need("input").get("converse") : whole;
  if (!body) return;
  surveyBlocks(body.get("system")?.items() ?? [], true, found);
  // A managed prompt brings its own messages.
  const messages = body.get("promptVariables") ? itemsAt(body, "messages") : someItems(body.need("messages"));
  for (const message of messages) surveyBlocks(message.need("content").items(), false, found);
  const config = body.get("inferenceConfig");
  const fields = body.get("additionalModelRequestFields");
  found.maxOutputTokens = config?.get("maxTokens")?.integer(1);
  found.serviceTier = body.get("serviceTier")?.get("type")?.string();
  found.settings(config, SETTINGS);
  found.settings(fields, MODEL_SETTINGS);
  found.member("tools", body, "toolConfig");
  found.member("reasoning", fields, "thinking");
  found.member("structuredOutput", body.get("outputConfig"), "textFormat");
  const tools = body.get("toolConfig")?.need("tools");
  for (const tool of tools?.items() ?? []) {
    if (tools && tool.get("systemTool")?.get("name")?.is("nova_grounding")) found.item("externalTools", tools, tool);
  }
}

function surveyBlocks(blocks: readonly Json[], isSystem: boolean, found: Survey): void {
  for (const block of blocks) {
    const text = block.get("text");
    const kind = MEDIA_KINDS.find((each) => block.get(each));
    if (text) found.text(text, isSystem);
    else if (kind) found.media(kind, block, (words) => ({ text: words }));
    else surveyBlocks(itemsAt(block.get("toolResult"), "content"), false, found);
    const reasoning = block.get("reasoningContent");
    found.opaque(reasoning?.get("redactedContent") ?? reasoning?.get("reasoningText")?.get("signature"));
  }
}
