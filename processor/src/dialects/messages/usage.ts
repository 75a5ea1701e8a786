import { NO_USAGE, totalInput, type Usage } from "../../canonical/usage.ts";
import type { Json } from "../../wire/json.ts";
import type { JsonObject } from "../../wire/json-write.ts";
import { count, itemsAt, textAt } from "../shared/reading.ts";

const INPUT_KEYS = ["input_tokens", "cache_read_input_tokens", "cache_creation_input_tokens"];

/** A report's figures are totals that replace the earlier ones. Those that it leaves out stand. */
export function readUsage(report: Json, earlier: Usage = NO_USAGE): Usage {
  const latest = (key: string, before: number): number => (report.get(key) ? count(report, key) : before);
  // Some compatible servers close a stream with zeros for the input that they counted at its start.
  const recounts = INPUT_KEYS.some((key) => count(report, key) > 0);
  const latestInput = (key: string, before: number): number => (recounts ? latest(key, before) : before);
  const split = recounts || totalInput(earlier) === 0 ? report.get("cache_creation") : undefined;
  const cacheWriteHour = split ? count(split, "ephemeral_1h_input_tokens") : earlier.cacheWriteHour;
  const written = latestInput("cache_creation_input_tokens", earlier.cacheWrite + earlier.cacheWriteHour);
  const webSearch = count(report.get("server_tool_use"), "web_search_requests");
  // The totals cover the passes of type "message" only.
  const passes = itemsAt(report, "iterations")
    .filter((pass) => !pass.get("type")?.is("message"))
    .map((pass) => ({ model: textAt(pass, "model") || undefined, usage: readUsage(pass) }));
  return {
    input: latestInput("input_tokens", earlier.input),
    cacheRead: latestInput("cache_read_input_tokens", earlier.cacheRead),
    cacheWrite: Math.max(written - cacheWriteHour, count(split, "ephemeral_5m_input_tokens")),
    cacheWriteHour,
    output: latest("output_tokens", earlier.output),
    reasoning: count(report.get("output_tokens_details"), "thinking_tokens") || earlier.reasoning,
    uses: webSearch > 0 ? { webSearch } : earlier.uses,
    serviceTier: textAt(report, "service_tier") || earlier.serviceTier,
    passes: passes.length > 0 ? passes : earlier.passes,
  };
}

export function writeUsage(usage: Usage = NO_USAGE): JsonObject {
  const searches = usage.uses?.webSearch;
  return {
    input_tokens: usage.input,
    cache_creation_input_tokens: usage.cacheWrite + usage.cacheWriteHour,
    cache_read_input_tokens: usage.cacheRead,
    cache_creation: { ephemeral_5m_input_tokens: usage.cacheWrite, ephemeral_1h_input_tokens: usage.cacheWriteHour },
    output_tokens: usage.output,
    output_tokens_details: usage.reasoning > 0 ? { thinking_tokens: usage.reasoning } : undefined,
    server_tool_use: searches ? { web_search_requests: searches, web_fetch_requests: 0 } : undefined,
  };
}
