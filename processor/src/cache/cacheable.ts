/** Which calls have an answer that another call could be given. */
import type { DialectName } from "../canonical/dialect-name.ts";
import type { Model } from "../config/snapshot.ts";
import type { ClientRequest } from "../dialects/contract.ts";
import { itemsAt, textAt } from "../dialects/shared/reading.ts";
import { isCompaction } from "../vendors/stored/encode.ts";
import { storedStateIn } from "../vendors/stored/request.ts";
import { dialectFor } from "../vendors/translate.ts";
import type { Json } from "../wire/json.ts";

export const CACHE_WISHES = ["allow", "refresh", "no-store"] as const;
/** The caller's `x-gateway-cache`. */
export type CacheWish = (typeof CACHE_WISHES)[number];

/** Top-level fields that make a provider keep something, or name what it has kept. */
const STATE_FIELDS = new Set([
  "store",
  "audio",
  "background",
  "conversation",
  "previous_response_id",
  "prompt",
  "container",
  "thread",
  "cachedContent",
  "cached_content",
  "promptVariables",
  "guardrailConfig",
]);

/** The keys under which a part names a file at the provider. Inside a text, their quotes would be escaped. */
const FILE_KEYS: Readonly<Record<DialectName, readonly string[]>> = {
  chat: ['"file_id"'],
  responses: ['"file_id"'],
  messages: ['"file_id"'],
  gemini: ['"fileUri"', '"file_uri"'],
  converse: ['"s3Location"'],
};

/** Tools that the provider runs itself, on state of its own. Those that reach the web are known as a feature. */
const HOSTED_TOOL = /^(code_?(execution|interpreter)|file_?search|image_generation|retrieval|shell$)/i;

/** The provider's fields in `extra` could set another temperature. */
export function isDeterministic({ operation, facts }: ClientRequest, extra: Json | undefined): boolean {
  return operation === "embed" || (facts.temperature === 0 && !extra);
}

/** Whether the answer depends on, or leaves behind, anything that is not in the request. */
export function reachesBeyondRequest(request: ClientRequest, extra: Json | undefined, model: Model): boolean {
  const { json, body, dialect, facts } = request;
  if (!json || facts.features.has("externalTools")) return true;
  if (model.targets.some(({ settings }) => settings.alwaysUsesExternalTools)) return true;
  const extras = extra?.entries().flatMap(([, fields]) => (fields.kind === "object" ? [fields] : [])) ?? [];
  return (
    [json, ...extras].some(setsStateField) ||
    FILE_KEYS[dialect].some((key) => body.includes(key)) ||
    itemsAt(json, "tools").some(isHosted) ||
    (dialect === "responses" && (isCompaction(request) || usesResponsesStore(json, model)))
  );
}

function setsStateField(object: Json): boolean {
  return object.entries().some(([key, value]) => STATE_FIELDS.has(key) && !["null", "false"].includes(value.source()));
}

/** Gemini names a tool's kind by a key, and the others by `type`. */
function isHosted(tool: Json): boolean {
  const kinds = tool.kind === "object" ? [textAt(tool, "type"), ...tool.entries().map(([key]) => key)] : [];
  return kinds.some((kind) => HOSTED_TOOL.test(kind));
}

/** A provider that speaks Responses stores each response unless it is told not to. */
function usesResponsesStore(json: Json, { targets }: Model): boolean {
  const stores = !json.get("store") && targets.some((target) => dialectFor(target, "responses") === "responses");
  return stores || storedStateIn(json).references.length > 0;
}
