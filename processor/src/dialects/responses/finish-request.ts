import { mayHoldTags, untag } from "../../canonical/signature.ts";
import type { HeaderMap } from "../../wire/http.ts";
import type { Json } from "../../wire/json.ts";
import type { Splice } from "../../wire/json-splice.ts";
import type { Job, Rules } from "../codec.ts";
import { dialectHeaders } from "../shared/headers.ts";
import { continuation } from "../shared/legalise.ts";
import { itemsAt, textAt } from "../shared/reading.ts";
import { COMMON_TOOL_NAME, repairCallId } from "../shared/tools.ts";

export const rules: Rules = { callId: /^.{1,64}$/, toolName: COMMON_TOOL_NAME, systemAnywhere: true, userFirst: false };

const HEADERS = /^(openai-beta$|x-codex-|x-openai-(subagent|internal-codex))/;

export function finish(body: Json, splice: Splice, job: Job): HeaderMap {
  const { target, maxOutputTokens, losses } = job;
  if (!body.get("model")?.is(target.model)) splice.set(body, "model", target.model);
  if (maxOutputTokens !== undefined) splice.set(body, "max_output_tokens", maxOutputTokens);
  if (target.capabilities.features.reasoning === false) {
    const encrypted = itemsAt(body, "include").find((each) => each.is("reasoning.encrypted_content"));
    if (encrypted) splice.remove(body.need("include"), encrypted);
  }
  const input = body.get("input");
  const more = continuation(job).map(({ role, text }) => ({ role, content: text }));
  if (input?.kind === "array") {
    const tagged = mayHoldTags(body.bytes);
    for (const item of input.items()) {
      repairCallId(item.get("call_id"), splice, rules.callId);
      if (target.quirks.noDeveloperRole && item.get("role")?.is("developer")) splice.set(item, "role", "system");
      if (!tagged || !untag(textAt(item, "encrypted_content"))) continue;
      splice.remove(input, item);
      losses.hint("reasoning_history");
    }
    for (const item of more) splice.append(input, item);
  } else if (more.length > 0)
    splice.set(body, "input", input ? [{ role: "user", content: input.raw() }, ...more] : more);
  return dialectHeaders(job, HEADERS);
}
