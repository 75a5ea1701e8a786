import { openaiEmbeddings } from "../dialects/embeddings/openai.ts";
import type { Quirks } from "../dialects/target.ts";
import { bearerKey, keyIn } from "./auth/api-key.ts";
import { entraIdentity } from "./auth/entra.ts";
import { segment } from "./paths.ts";
import type { Site, Vendor } from "./vendor.ts";

const format = openaiEmbeddings();

/** These models refuse `max_tokens`. */
const REASONING = /^(ft:)?(gpt-[5-9]|o\d)/;
const NEWER_CAP: Quirks = { renamed: { max_tokens: "max_completion_tokens" } };
const OLDER_CAP: Quirks = { renamed: { max_completion_tokens: "max_tokens" } };

export const openai: Vendor = {
  baseUrl: "https://api.openai.com/v1",
  auth: bearerKey(),
  headers: ({ project }) => ({ "openai-project": project }),
  takes: ["project"],
  needs: ["apiKey"],
  dialects: {
    chat: { path: () => "/chat/completions", quirks: ({ baseModel }) => (REASONING.test(baseModel) ? NEWER_CAP : {}) },
    responses: { path: () => "/responses", count: { path: () => "/responses/input_tokens" } },
  },
  embeddings: () => ({ format, path: "/embeddings" }),
  otherPath: (path) => path,
  keepsConversations: true,
  discovery: {
    keyVariables: ["OPENAI_API_KEY"],
    modelPatterns: [
      "gpt-*",
      "chatgpt-*",
      "o1*",
      "o3*",
      "o4*",
      "codex-*",
      "ft:*",
      "text-embedding-3-*",
      "text-embedding-ada-*",
      "dall-e-*",
      "whisper-1",
      "tts-*",
      "omni-moderation-*",
    ],
    exampleModel: "gpt-5-mini",
  },
};

/** The dated API has the deployment in the path, except for Responses. The v1 API reads it from the body. */
function azurePath(path: string, { apiVersion, model }: Site & { readonly model?: string }): string {
  if (!apiVersion || apiVersion === "v1") return `/openai/v1${path}`;
  const deployment = model === undefined || path.startsWith("/responses") ? "" : `/deployments/${segment(model)}`;
  return `/openai${deployment}${path}${path.includes("?") ? "&" : "?"}api-version=${apiVersion}`;
}

export const azureOpenai: Vendor = {
  basePath: (written) => written.replace(/\/openai(\/v1)?$/, ""),
  auth: keyIn("api-key", "", entraIdentity),
  takes: ["apiVersion"],
  dialects: {
    chat: {
      path: (at) => azurePath("/chat/completions", at),
      // A deployment's name need not say which model it is, so the API's version decides.
      quirks: ({ apiVersion = "v1" }) => (apiVersion >= "2024-09" ? NEWER_CAP : OLDER_CAP),
    },
    responses: { path: (at) => azurePath("/responses", at) },
  },
  embeddings: (at) => ({ format, path: azurePath("/embeddings", at) }),
  otherPath: azurePath,
};
