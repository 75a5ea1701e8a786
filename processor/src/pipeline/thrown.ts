import type { Log } from "../base/log.ts";
import { type Failure, failure, Refusal } from "../canonical/failure.ts";
import { JsonError } from "../wire/json.ts";

/** The failure for whatever a step threw. A bug of ours fails this one call, and is logged under its id. */
export function failureOf(thrown: unknown, log: Log, requestId: string): Failure {
  if (thrown instanceof Refusal) return thrown.failure;
  if (thrown instanceof JsonError) {
    const isAboutAValue = thrown.path !== "" || thrown.message.startsWith("the body");
    const message = isAboutAValue
      ? `${thrown.message}.`
      : `The request body cannot be read as JSON: ${thrown.message}.`;
    return failure("invalid-request", message, { param: thrown.path || undefined });
  }
  log.error({ err: thrown, requestId }, "a call failed inside the gateway");
  return failure("internal", `The gateway failed while handling this call. Its log has the cause, under ${requestId}.`);
}
