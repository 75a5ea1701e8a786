import { bearerOf, refuse, type Vendor } from "../api.ts";
import type { Problem } from "../behaviour.ts";

const TYPES: Record<number, string> = {
  401: "authentication_error",
  402: "billing_error",
  403: "permission_error",
  404: "not_found_error",
  413: "request_too_large",
  429: "rate_limit_error",
  503: "overloaded_error",
  529: "overloaded_error",
};

export function errorEvent({ status, type, code, message = "Simulated error" }: Problem): {
  type: string;
  error: object;
} {
  const usual = TYPES[status] ?? (status >= 500 ? "api_error" : "invalid_request_error");
  return { type: "error", error: { type: type ?? usual, message, details: code && { error_code: code } } };
}

export const anthropic: Vendor = {
  name: "anthropic",
  requestIdHeader: "request-id",
  authenticate({ account, headers }) {
    if (!account.acceptsKey(headers["x-api-key"] ?? bearerOf(headers))) refuse("invalid x-api-key", { status: 401 });
  },
  unknownModel: (model) => ({ status: 404, message: `model: ${model}` }),
  errorBody: (problem, requestId) => ({ ...errorEvent(problem), request_id: requestId }),
};
