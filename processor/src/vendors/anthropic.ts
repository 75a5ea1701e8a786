import { keyIn } from "./auth/api-key.ts";
import type { Placement, Vendor } from "./vendor.ts";

export const anthropic: Vendor = {
  baseUrl: "https://api.anthropic.com",
  basePath: (written) => written.replace(/\/v1$/, ""),
  auth: keyIn("x-api-key", ""),
  needs: ["apiKey"],
  dialects: {
    messages: {
      path: () => "/v1/messages",
      count: { path: () => "/v1/messages/count_tokens" },
      quirks: (at) => ({ prefill: takesPrefill(at) }),
    },
  },
  filesDialect: "messages",
  discovery: { keyVariables: ["ANTHROPIC_API_KEY"], modelPatterns: ["claude-*"], exampleModel: "claude-sonnet-4-6" },
};

/** Other clouds serve Claude beside other models. An opaque name says so through `baseModel`. */
export function isClaude({ baseModel }: Placement): boolean {
  return baseModel.includes("claude");
}

/** Claude went on from a final assistant turn up to 4.5. For any other name, a caller's own prefill is left alone. */
export function takesPrefill({ baseModel }: Placement): true | undefined {
  return /claude-(3-|(opus|sonnet|haiku)-4(-[015]\b|[-@]2025))/.test(baseModel) || undefined;
}

/** Of what Anthropic's own flag switches on, the other clouds have the tool search. */
export const RENAMED_BETAS = new Map([["advanced-tool-use-2025-11-20", "tool-search-tool-2025-10-19"]]);

/** Beta flags that both Bedrock and Vertex know. They refuse a whole request for one that they do not. */
export const HOSTED_BETAS = [
  "compact-2026-01-12",
  "computer-use-2024-10-22",
  "computer-use-2025-01-24",
  "computer-use-2025-11-24",
  "context-1m-2025-08-07",
  "context-management-2025-06-27",
  "interleaved-thinking-2025-05-14",
  "tool-search-tool-2025-10-19",
];
