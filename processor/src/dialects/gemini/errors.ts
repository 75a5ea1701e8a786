import type { Failure } from "../../canonical/failure.ts";
import type { JsonObject } from "../../wire/json-write.ts";
import { commonStatus } from "../shared/errors.ts";

const STATUSES: Readonly<Record<number, string>> = {
  401: "UNAUTHENTICATED",
  403: "PERMISSION_DENIED",
  404: "NOT_FOUND",
  409: "ABORTED",
  429: "RESOURCE_EXHAUSTED",
  499: "CANCELLED",
  502: "UNAVAILABLE",
  503: "UNAVAILABLE",
  504: "DEADLINE_EXCEEDED",
};

export function errorBody(failure: Failure): JsonObject {
  const code = commonStatus(failure);
  return {
    error: { code, message: failure.message, status: STATUSES[code] ?? (code < 500 ? "INVALID_ARGUMENT" : "INTERNAL") },
  };
}
