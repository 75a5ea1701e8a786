import { type Failure, failure } from "../canonical/failure.ts";
import type { Dropped, Filter, Plan } from "./contract.ts";

/** SDKs sleep for as long as they are told to, so a longer wait is not worth suggesting. */
export const MAX_SUGGESTED_WAIT_MS = 60_000;

/** The answer to a call that has no target. The target that came closest to serving decides what kind it is. */
export function refusalOf(dropped: readonly Dropped[], request: Plan["request"]): Failure {
  const reasons = dropped.map(({ target, reason }) => `${target.id} ${reason}`).join("; ");
  const message = `No target of "${request.model}" can serve this call: ${reasons}.`;
  const by = (filter: Filter): Dropped[] => dropped.filter((each) => each.filter === filter);

  const [soonest] = dropped.flatMap(({ rest }) => rest ?? []).sort((a, b) => a.remainingMs - b.remainingMs);
  if (soonest) {
    const near = soonest.remainingMs <= MAX_SUGGESTED_WAIT_MS;
    const retryAfterMs = near ? Math.ceil(soonest.remainingMs) : undefined;
    return soonest.cause === "retry-after" || soonest.cause === "quota"
      ? failure("rate-limited", message, { retryAfterMs, final: !near, resting: true })
      : failure("overloaded", message, { code: "no_healthy_target", retryAfterMs, final: true, resting: true });
  }
  if (by("disabled").length > 0) return failure("overloaded", message, { code: "targets_disabled", final: true });

  const window = Math.max(0, ...by("context-length").map(({ target }) => target.capabilities.contextWindow ?? 0));
  if (window > 0) {
    // Coding agents compact their history when they see this wording or this code.
    const tooLong = `prompt is too long: ${request.inputTokens} tokens > ${window} maximum (estimated)`;
    return failure("context-length", tooLong, { code: "context_length_exceeded" });
  }
  if (by("capability").length > 0) return failure("unsupported", message);
  return failure("policy", message, { code: "no_permitted_target" });
}
