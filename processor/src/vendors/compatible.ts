/** Vendors that speak OpenAI's dialects, each as its difference from OpenAI. */
import type { EmbeddingFormat } from "../dialects/embeddings/contract.ts";
import { openaiEmbeddings } from "../dialects/embeddings/openai.ts";
import type { Quirks } from "../dialects/target.ts";
import { bearerKey } from "./auth/api-key.ts";
import { orPath } from "./paths.ts";
import type { Surface, Vendor } from "./vendor.ts";

/** Every server knows `max_tokens` and `system`; one that ignores the newer names would answer without a cap. */
const OLDER_NAMES: Quirks = { renamed: { max_completion_tokens: "max_tokens" }, noDeveloperRole: true };

/** Fields for OpenAI's own storage, billing and caches, which strict servers refuse. */
const OPENAI_HINTS = ["store", "metadata", "prompt_cache_key", "prompt_cache_retention", "safety_identifier"];

/** Clients send an answer back as they got it, perhaps from another target. Strict servers refuse these in it. */
const FOREIGN_FIELDS = ["reasoning_content", "reasoning_details", "annotations", "refusal"];

function chat(differences?: Quirks): Surface {
  const quirks = { ...OLDER_NAMES, ...differences };
  return { path: () => "/chat/completions", quirks: () => quirks };
}

const responses: Surface = { path: () => "/responses" };

function embeddings(format: EmbeddingFormat = openaiEmbeddings()): Vendor["embeddings"] {
  return () => ({ format, path: "/embeddings" });
}

function hosted(baseUrl: string): Omit<Vendor, "dialects"> {
  const basePath = orPath(new URL(baseUrl).pathname.replace(/\/$/, ""));
  return { baseUrl, basePath, auth: bearerKey(), needs: ["apiKey"] };
}

const otherPath = (path: string): string => path;

export const openaiCompatible: Vendor = {
  auth: bearerKey(),
  takes: ["endpoints"],
  dialects: {
    chat: chat(),
    responses: { ...responses, optIn: true },
    messages: { path: () => "/messages", optIn: true },
  },
  embeddings: embeddings(),
  otherPath,
};

export const vllm: Vendor = { ...openaiCompatible, basePath: orPath("/v1") };

export const ollama: Vendor = { ...vllm, baseUrl: "http://127.0.0.1:11434/v1" };

export const groq: Vendor = {
  ...hosted("https://api.groq.com/openai/v1"),
  dialects: {
    chat: chat({
      renamed: {},
      unsupported: ["logprobs", "top_logprobs", "logit_bias"],
      ignored: OPENAI_HINTS,
      notEchoed: FOREIGN_FIELDS,
    }),
    responses,
  },
  otherPath,
  discovery: {
    keyVariables: ["GROQ_API_KEY"],
    modelPatterns: ["llama-*", "groq/*", "whisper-large-*"],
    exampleModel: "llama-3.3-70b-versatile",
  },
};

export const mistral: Vendor = {
  ...hosted("https://api.mistral.ai/v1"),
  dialects: {
    chat: chat({
      renamed: { ...OLDER_NAMES.renamed, seed: "random_seed" },
      unsupported: ["logprobs", "top_logprobs", "logit_bias"],
      // It reports usage in every stream without being asked.
      ignored: ["stream_options", "user", "service_tier", "store", "prompt_cache_retention", "safety_identifier"],
      notEchoed: [...FOREIGN_FIELDS, "reasoning"],
      toolIdLength: 9,
      assistantAfterTool: true,
    }),
  },
  embeddings: embeddings(
    openaiEmbeddings({ maxInputs: 128, maxTokens: 16_000, dimensionsField: "output_dimension", ignored: ["user"] }),
  ),
  otherPath,
  discovery: {
    keyVariables: ["MISTRAL_API_KEY"],
    modelPatterns: ["mistral-*", "ministral-*", "magistral-*", "codestral-*", "devstral-*", "pixtral-*", "voxtral-*"],
    exampleModel: "mistral-small-latest",
  },
};

export const deepseek: Vendor = {
  ...hosted("https://api.deepseek.com"),
  dialects: { chat: chat({ reasoningField: "reasoning_content" }), responses },
  discovery: { keyVariables: ["DEEPSEEK_API_KEY"], modelPatterns: ["deepseek-*"], exampleModel: "deepseek-chat" },
};

export const xai: Vendor = {
  ...hosted("https://api.x.ai/v1"),
  dialects: { chat: chat({ renamed: {} }), responses },
  otherPath,
  discovery: { keyVariables: ["XAI_API_KEY"], modelPatterns: ["grok-*"], exampleModel: "grok-4" },
};

export const openrouter: Vendor = {
  ...hosted("https://openrouter.ai/api/v1"),
  dialects: { chat: chat({ noDeveloperRole: false }), responses, messages: { path: () => "/messages", optIn: true } },
  embeddings: embeddings(),
  otherPath,
  discovery: { keyVariables: ["OPENROUTER_API_KEY"], modelPatterns: ["*/*"], exampleModel: "openai/gpt-5-mini" },
};
