import { unescape as percentDecode } from "node:querystring";
import type { RequestHead } from "../../wire/http.ts";
import { Json, REQUEST_LIMITS } from "../../wire/json.ts";
import type { ClientRequest } from "../contract.ts";
import { decodeJob, estimateTokens } from "./job.ts";

export interface EmbeddingsRoute {
  readonly dialect: "chat" | "gemini";
  readonly operation: "embed";
  /** Gemini names it in the path, percent-encoded. */
  readonly model?: string;
}

const OPENAI_PATH = /^(?:\/v1){0,2}\/embeddings\/?(?:\?|$)/;
const GEMINI_PATH = /^\/[^?]*?\bmodels\/([^?]+):(?:embedContent|batchEmbedContents)(?:\?|$)/;

export function findRoute(method: string, path: string): EmbeddingsRoute | undefined {
  if (method !== "POST") return undefined;
  if (OPENAI_PATH.test(path)) return { dialect: "chat", operation: "embed" };
  const model = GEMINI_PATH.exec(path)?.[1];
  return model === undefined ? undefined : { dialect: "gemini", operation: "embed", model };
}

/** Throws a `JsonError`. */
export function parseRequest(route: EmbeddingsRoute, head: RequestHead, body: Buffer): ClientRequest {
  const { dialect, operation } = route;
  const json = Json.parse(body, REQUEST_LIMITS);
  const model = route.model === undefined ? json.need("model").string() : percentDecode(route.model);
  const { inputs } = decodeJob(dialect, json);
  const facts = {
    inputTokens: inputs.reduce((total, input) => total + estimateTokens(input), 0),
    maxOutputTokens: 0,
    choices: 1,
    features: new Set<never>(),
    user: json.get("user")?.string(),
    opening: Buffer.alloc(0),
    issuers: [],
  };
  return { operation, dialect, head, body, json, model, stream: false, facts };
}
