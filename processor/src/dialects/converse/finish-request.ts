import { untag } from "../../canonical/signature.ts";
import type { HeaderMap } from "../../wire/http.ts";
import type { Json } from "../../wire/json.ts";
import type { Splice } from "../../wire/json-splice.ts";
import type { Job, Rules } from "../codec.ts";
import { fitThinking } from "../shared/claude.ts";
import { continuation } from "../shared/legalise.ts";
import { isBlank, itemsAt, textAt } from "../shared/reading.ts";
import { COMMON_TOOL_NAME, distinctIds } from "../shared/tools.ts";
import { promptOf } from "./survey.ts";

export const rules: Rules = {
  callId: /^[\w.:-]{1,64}$/,
  toolName: COMMON_TOOL_NAME,
  systemAnywhere: false,
  userFirst: true,
};

export function finish(whole: Json, splice: Splice, job: Job): HeaderMap {
  const body = job.counting ? promptOf(whole) : whole;
  if (!body) return {};
  const { maxOutputTokens: maxTokens } = job;
  if (maxTokens !== undefined) {
    const config = body.get("inferenceConfig");
    if (config) splice.set(config, "maxTokens", maxTokens);
    else splice.set(body, "inferenceConfig", { maxTokens });
  }
  const thinks = fitThinking(body.get("additionalModelRequestFields"), splice, job);
  const messages = itemsAt(body, "messages");
  if (!job.translated) repairHistory(messages, splice, job);
  const last = messages.at(-1);
  for (const { role, text } of last ? continuation(job, thinks) : []) {
    // Roles must alternate, so the caller's own prefill is extended.
    if (role === "assistant" && last?.get("role")?.is(role)) splice.append(last.need("content"), { text });
    else splice.append(body.need("messages"), { role, content: [{ text }] });
  }
  return {};
}

/** Takes out what other providers left in the history. */
function repairHistory(messages: readonly Json[], splice: Splice, job: Job): void {
  const repairId = distinctIds(splice, rules.callId);
  for (const message of messages) {
    const content = message.need("content");
    const blocks = content.items();
    const calls = blocks.some((block) => block.get("toolUse"));
    for (const block of blocks) {
      repairId("call", block.get("toolUse")?.get("toolUseId"));
      repairId("result", block.get("toolResult")?.get("toolUseId"));
      if (calls && isBlank(block.get("text"))) splice.remove(content, block);
    }
    removeForeignReasoning(content, blocks, splice, job);
  }
}

function removeForeignReasoning(content: Json, blocks: readonly Json[], splice: Splice, { losses }: Job): void {
  const foreign = blocks.filter((block) =>
    untag(textAt(block.get("reasoningContent")?.get("reasoningText"), "signature")),
  );
  if (foreign.length === 0) return;
  losses.hint("reasoning_history");
  if (foreign.length === blocks.length) splice.replace(content, [{ text: "(no message)" }]);
  else for (const block of foreign) splice.remove(content, block);
}
