import type { DialectName } from "../canonical/dialect-name.ts";
import type { Measure } from "./rules.ts";

export interface Standing {
  readonly measure: Measure;
  readonly limit: bigint;
  readonly remaining: bigint;
  readonly resetsAtMs: number;
}

const GROUPS: readonly (readonly [name: string, measures: readonly Measure[]])[] = [
  ["requests", ["requests"]],
  ["tokens", ["inputTokens", "outputTokens"]],
  ["input-tokens", ["inputTokens"]],
  ["output-tokens", ["outputTokens"]],
];

/** Gemini and Bedrock have no such headers. */
export function rateLimitHeaders(dialect: DialectName, standings: Standing[], nowMs: number): Record<string, string> {
  const headers: Record<string, string> = {};
  standings.sort((a, b) => Number(a.remaining - b.remaining));
  for (const [name, measures] of GROUPS) {
    const tightest = standings.find(({ measure }) => measures.includes(measure));
    if (!tightest) continue;
    if (dialect === "messages") {
      headers[`anthropic-ratelimit-${name}-limit`] = String(tightest.limit);
      headers[`anthropic-ratelimit-${name}-remaining`] = String(tightest.remaining);
      headers[`anthropic-ratelimit-${name}-reset`] = new Date(tightest.resetsAtMs).toISOString().replace(".000", "");
    } else if ((dialect === "chat" || dialect === "responses") && !name.includes("-")) {
      headers[`x-ratelimit-limit-${name}`] = String(tightest.limit);
      headers[`x-ratelimit-remaining-${name}`] = String(tightest.remaining);
      headers[`x-ratelimit-reset-${name}`] = `${(tightest.resetsAtMs - nowMs) / 1000}s`;
    }
  }
  return headers;
}
