import { geminiEmbeddings } from "../dialects/embeddings/gemini.ts";
import { vertexEmbedContent, vertexPredict } from "../dialects/embeddings/vertex.ts";
import { Json } from "../wire/json.ts";
import { Splice } from "../wire/json-splice.ts";
import { HOSTED_BETAS, isClaude, RENAMED_BETAS, takesPrefill } from "./anthropic.ts";
import { keyIn } from "./auth/api-key.ts";
import { googleIdentity } from "./auth/google.ts";
import { segment } from "./paths.ts";
import type { Placement, Site, Vendor } from "./vendor.ts";

const basePath = (written: string): string => written.replace(/\/v1(beta1?|alpha)?$/, "");
const generateVerb = (stream: boolean): string => (stream ? "streamGenerateContent?alt=sse" : "generateContent");
const modelName = (model: string): string => segment(model.replace(/^models\//, "")).replaceAll("%40", "@");

function geminiPath({ apiVersion = "v1beta", model }: Placement, verb: string): string {
  return `/${apiVersion}/models/${modelName(model)}:${verb}`;
}

export const gemini: Vendor = {
  baseUrl: "https://generativelanguage.googleapis.com",
  basePath,
  auth: keyIn("x-goog-api-key", ""),
  takes: ["apiVersion"],
  needs: ["apiKey"],
  dialects: {
    gemini: {
      path: (at, stream) => geminiPath(at, generateVerb(stream)),
      count: { path: (at) => geminiPath(at, "countTokens") },
    },
  },
  embeddings: (at) => ({ format: geminiEmbeddings, path: geminiPath(at, "batchEmbedContents") }),
  filesDialect: "gemini",
  discovery: {
    keyVariables: ["GEMINI_API_KEY", "GOOGLE_API_KEY"],
    modelPatterns: ["gemini-*", "gemma-*"],
    exampleModel: "gemini-2.5-flash",
  },
};

function vertexHost({ region }: Site): string {
  if (region === "global") return "aiplatform.googleapis.com";
  if (region === "us" || region === "eu") return `aiplatform.${region}.rep.googleapis.com`;
  return `${region}-aiplatform.googleapis.com`;
}

function vertexPath(at: Placement, publisher: "google" | "anthropic", verb: string): string {
  const version = at.apiVersion ?? (publisher === "google" ? "v1beta1" : "v1");
  const tuned = /^endpoints\/\d+$/.test(at.model);
  const resource = tuned ? at.model : `publishers/${publisher}/models/${modelName(at.model)}`;
  return `/${version}/projects/${at.project}/locations/${at.region}/${resource}:${verb}`;
}

const COUNTED_ON_VERTEX = new Set(["contents", "systemInstruction", "system_instruction", "tools"]);

/** The Gemini API wraps what is to be counted in a `generateContentRequest`. Vertex takes some of its fields, bare. */
function unwrapCount(body: readonly Buffer[]): readonly Buffer[] {
  const inner = Json.parse(Buffer.concat(body)).get("generateContentRequest");
  if (!inner) return body;
  const splice = new Splice(inner);
  for (const [key, value] of inner.entries()) if (!COUNTED_ON_VERTEX.has(key)) splice.remove(inner, value);
  return splice.pieces();
}

export const vertex: Vendor = {
  baseUrl: (site) => `https://${vertexHost(site)}`,
  basePath,
  auth: keyIn("x-goog-api-key", "", googleIdentity),
  takes: ["project", "apiVersion", "credentials", "betas"],
  needs: ["project", "region"],
  dialects: {
    gemini: {
      serves: (at) => !isClaude(at),
      path: (at, stream) => vertexPath(at, "google", generateVerb(stream)),
      count: { path: (at) => vertexPath(at, "google", "countTokens"), reshape: unwrapCount },
    },
    messages: {
      serves: isClaude,
      path: (at, stream) => vertexPath(at, "anthropic", stream ? "streamRawPredict" : "rawPredict"),
      quirks: (at) => ({
        prefill: takesPrefill(at),
        hosted: {
          version: "vertex-2023-10-16",
          betas: [...HOSTED_BETAS, "web-search-2025-03-05", ...(at.betas ?? [])],
          renamedBetas: RENAMED_BETAS,
          betasIn: "header",
          streamField: true,
        },
        ignored: ["service_tier"],
      }),
    },
  },
  embeddings(at) {
    const isGemini = at.baseModel.startsWith("gemini-");
    return isGemini && at.baseModel !== "gemini-embedding-001"
      ? { format: vertexEmbedContent, path: vertexPath(at, "google", "embedContent") }
      : { format: vertexPredict(isGemini ? 1 : 250), path: vertexPath(at, "google", "predict") };
  },
};
