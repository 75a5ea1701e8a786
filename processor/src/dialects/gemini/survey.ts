import type { Parameter } from "../../canonical/capabilities.ts";
import type { RequestHead } from "../../wire/http.ts";
import type { Json } from "../../wire/json.ts";
import { refuseLookalikeKeys } from "../shared/keys.ts";
import { kindOf } from "../shared/media.ts";
import type { Survey } from "../shared/survey.ts";
import { field, keyOf, list, promptOf, spellings } from "./fields.ts";

export const CAMEL_SETTINGS = {
  temperature: "temperature",
  topP: "top_p",
  topK: "top_k",
  stopSequences: "stop",
  seed: "seed",
  presencePenalty: "presence_penalty",
  frequencyPenalty: "frequency_penalty",
} as const;

export const SETTINGS: Readonly<Record<string, Parameter>> = Object.fromEntries(
  Object.entries(CAMEL_SETTINGS).flatMap(([key, name]) => spellings(key).map((spelling) => [spelling, name])),
);

const EXTERNAL_TOOLS = [
  "googleSearch",
  "googleSearchRetrieval",
  "enterpriseWebSearch",
  "urlContext",
  "googleMaps",
  "mcpServers",
];

export function survey(whole: Json, found: Survey, _head: RequestHead, counting: boolean): void {
  const body = counting ? promptOf(whole) : whole;
  surveyContent(field(body, "systemInstruction"), true, found);
  const contents = list(body.need("contents"));
  if (contents.length === 0) throw body.need("contents").mustBe("a list with at least one item");
  for (const content of contents) surveyContent(content, false, found);

  const config = field(body, "generationConfig");
  if (config) refuseLookalikeKeys(config);
  found.maxOutputTokens = field(config, "maxOutputTokens")?.integer(1);
  found.choices = field(config, "candidateCount");
  if (field(config, "responseLogprobs")?.boolean()) found.logprobs = field(config, "responseLogprobs");
  found.serviceTier = field(body, "serviceTier")?.string();
  found.settings(config, SETTINGS);
  found.member("reasoning", config, keyOf(config, "thinkingConfig"));
  for (const name of ["responseSchema", "responseJsonSchema"])
    found.member("structuredOutput", config, keyOf(config, name));
  found.member("tools", body, "tools", keyOf(body, "toolConfig"));
  for (const tool of list(body.get("tools"))) {
    for (const name of EXTERNAL_TOOLS) found.member("externalTools", tool, keyOf(tool, name));
  }
}

function surveyContent(content: Json | undefined, isSystem: boolean, found: Survey): void {
  for (const part of list(content?.get("parts"))) {
    found.opaque(field(part, "thoughtSignature"));
    const text = part.get("text");
    const media = field(part, "inlineData") ?? field(part, "fileData");
    if (text) found.text(text, isSystem);
    else if (media)
      found.media(kindOf(field(media, "mimeType")?.string() ?? "video/"), part, (words) => ({ text: words }));
    else surveyContent(field(part, "functionResponse"), false, found);
  }
}
