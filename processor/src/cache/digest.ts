/** What makes two calls the same call. */
import { createHash } from "node:crypto";
import type { DialectName } from "../canonical/dialect-name.ts";
import type { App, Model } from "../config/snapshot.ts";
import type { ClientRequest } from "../dialects/contract.ts";
import type { Json } from "../wire/json.ts";

/** The only fields left out. Responses repeats its labels in the answer, so there they count. */
const IMMATERIAL: Readonly<Record<DialectName, readonly string[]>> = {
  chat: ["x-gateway", "stream", "stream_options", "user", "safety_identifier", "prompt_cache_key"],
  responses: ["x-gateway", "stream", "stream_options"],
  messages: ["x-gateway", "stream", "metadata"],
  gemini: ["x-gateway"],
  converse: ["x-gateway", "requestMetadata"],
};

const MATERIAL_HEADER = /^(anthropic-|openai-beta$)/;

/** All that an answer depends on, besides the request's body. */
export interface Circumstances {
  /** Who may be given the answer: one app, or a group of them. */
  readonly audience: string;
  readonly tenant: string | undefined;
  /** With the data class that policy has given this call. */
  readonly app: App;
  readonly model: Model;
  readonly maxOutputTokens: number | undefined;
  readonly extra: Json | undefined;
  /** So that a shorter one also holds for what is already stored. */
  readonly ttlMs: number;
}

export function circumstancesOf(request: ClientRequest, circumstances: Circumstances): string {
  const { audience, tenant, app, model, maxOutputTokens, extra, ttlMs } = circumstances;
  const targets = model.targets.map(({ id, baseModel, dialect, provider: { settings } }) => [
    [id, baseModel, dialect],
    [settings.vendor, settings.baseUrl],
  ]);
  const headers = Object.entries(request.head.headers).filter(([name]) => MATERIAL_HEADER.test(name));
  return digestOf(
    JSON.stringify([
      [audience, tenant, app.settings.dataClass, app.settings.unsupported],
      [model.name, targets, maxOutputTokens, ttlMs],
      [request.operation, request.dialect, request.model, headers.sort(byKey), extra?.source()],
    ]),
  );
}

/** The body's fields, in any order, as they were written. With `blank`, whatever that one value is. */
export function bodyDigest({ json, dialect }: ClientRequest, blank?: Json): string {
  const fields = json?.entries().filter(([key]) => !IMMATERIAL[dialect].includes(key)) ?? [];
  return digestOf(
    ...fields.sort(byKey).flatMap(([key, { bytes, start, end }]) => {
      if (!blank || blank.start < start || blank.end > end) return [key, bytes.subarray(start, end), ""];
      return [key, bytes.subarray(start, blank.start), bytes.subarray(blank.end, end)];
    }),
  );
}

/** Each part goes in with its length, so that no two lists of parts run together alike. */
export function digestOf(...parts: readonly (string | Buffer)[]): string {
  const digest = createHash("sha256");
  for (const part of parts) digest.update(`${Buffer.byteLength(part)}:`).update(part);
  return digest.digest("base64");
}

function byKey([a]: readonly [string, unknown], [b]: readonly [string, unknown]): number {
  return a < b ? -1 : 1;
}
