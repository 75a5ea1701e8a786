import type { Failure } from "../../canonical/failure.ts";
import type { JsonObject } from "../../wire/json-write.ts";

export const THREAD_NOT_FOUND = "thread_not_found";

const TYPES: Readonly<Record<number, string>> = {
  401: "authentication_error",
  403: "permission_error",
  404: "not_found_error",
  413: "request_too_large",
  429: "rate_limit_error",
  503: "overloaded_error",
  504: "timeout_error",
  529: "overloaded_error",
};

export function errorBody(failure: Failure): JsonObject {
  const { kind, status } = failure;
  const type =
    kind === "budget-spent"
      ? "billing_error"
      : (TYPES[status] ?? (status < 500 ? "invalid_request_error" : "api_error"));
  const details = failure.code === THREAD_NOT_FOUND ? { error_code: failure.code } : undefined;
  return { type: "error", error: { type, message: wording(failure), details } };
}

/** Claude Code compacts its history only when an overflow is worded in a way that it knows. */
function wording({ kind, message }: Failure): string {
  if (kind !== "context-length" || /prompt is too long: \d+ tokens > \d+ maximum/.test(message)) return message;
  return `prompt is too long (capability_rejected: prompt_too_long). ${message}`;
}
