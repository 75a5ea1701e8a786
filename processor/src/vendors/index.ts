import { anthropic } from "./anthropic.ts";
import { bedrock } from "./bedrock.ts";
import { deepseek, groq, mistral, ollama, openaiCompatible, openrouter, vllm, xai } from "./compatible.ts";
import { gemini, vertex } from "./google.ts";
import { azureOpenai, openai } from "./openai.ts";
import type { Vendor } from "./vendor.ts";

/** Where the model patterns of two vendors overlap, the narrower comes first. */
export const VENDORS = {
  openai,
  "azure-openai": azureOpenai,
  anthropic,
  bedrock,
  gemini,
  vertex,
  "openai-compatible": openaiCompatible,
  vllm,
  ollama,
  groq,
  mistral,
  deepseek,
  xai,
  openrouter,
} as const satisfies Record<string, Vendor>;

export type VendorName = keyof typeof VENDORS;

export const VENDOR_NAMES = Object.keys(VENDORS) as VendorName[];
