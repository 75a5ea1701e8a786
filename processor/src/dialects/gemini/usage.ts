import { NO_USAGE, totalInput, type Usage } from "../../canonical/usage.ts";
import type { Json } from "../../wire/json.ts";
import type { JsonObject } from "../../wire/json-write.ts";
import { count, itemsAt, textAt } from "../shared/reading.ts";

export function readUsage(report: Json, webSearch: number): Usage {
  const cacheRead = count(report, "cachedContentTokenCount");
  const reasoning = count(report, "thoughtsTokenCount");
  const audio = (key: string): number =>
    count(
      itemsAt(report, key).find((each) => each.get("modality")?.is("AUDIO")),
      "tokenCount",
    );
  return {
    input: Math.max(0, count(report, "promptTokenCount") + count(report, "toolUsePromptTokenCount") - cacheRead),
    cacheRead,
    cacheWrite: 0,
    cacheWriteHour: 0,
    output: count(report, "candidatesTokenCount") + reasoning,
    reasoning,
    inputAudio: Math.max(0, audio("promptTokensDetails") - audio("cacheTokensDetails")) || undefined,
    outputAudio: audio("candidatesTokensDetails") || undefined,
    uses: webSearch > 0 ? { webSearch } : undefined,
    serviceTier: textAt(report, "serviceTier") || textAt(report, "trafficType") || undefined,
  };
}

export function writeUsage(usage: Usage = NO_USAGE): JsonObject {
  const thoughts = Math.min(usage.reasoning, usage.output);
  return {
    promptTokenCount: totalInput(usage),
    cachedContentTokenCount: usage.cacheRead || undefined,
    candidatesTokenCount: usage.output - thoughts,
    thoughtsTokenCount: thoughts || undefined,
    totalTokenCount: totalInput(usage) + usage.output,
  };
}
