import { NO_USAGE, totalInput, type Usage } from "../../canonical/usage.ts";
import type { Json } from "../../wire/json.ts";
import type { JsonObject } from "../../wire/json-write.ts";
import { count, itemsAt, textAt } from "../shared/reading.ts";

/** `holder` is a whole reply, or a stream's `metadata` event. */
export function readUsage(holder: Json): Usage {
  const report = holder.get("usage");
  const hourly = itemsAt(report, "cacheDetails").find((each) => each.get("ttl")?.is("1h"));
  const cacheWriteHour = count(hourly, "inputTokens");
  return {
    input: count(report, "inputTokens"),
    cacheRead: count(report, "cacheReadInputTokens"),
    cacheWrite: Math.max(0, count(report, "cacheWriteInputTokens") - cacheWriteHour),
    cacheWriteHour,
    output: count(report, "outputTokens"),
    reasoning: 0,
    serviceTier: textAt(holder.get("serviceTier"), "type") || undefined,
  };
}

export function writeUsage(usage: Usage = NO_USAGE): JsonObject {
  const writes = [
    { ttl: "1h", inputTokens: usage.cacheWriteHour },
    { ttl: "5m", inputTokens: usage.cacheWrite },
  ].filter(({ inputTokens }) => inputTokens > 0);
  return {
    inputTokens: usage.input,
    outputTokens: usage.output,
    totalTokens: totalInput(usage) + usage.output,
    cacheReadInputTokens: usage.cacheRead,
    cacheWriteInputTokens: usage.cacheWrite + usage.cacheWriteHour,
    cacheDetails: writes.length > 0 ? writes : undefined,
  };
}
