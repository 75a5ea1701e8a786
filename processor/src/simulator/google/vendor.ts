import { bearerOf, refuse, type Vendor } from "../api.ts";
import type { Problem } from "../behaviour.ts";

const STATUSES: Record<number, string> = {
  401: "UNAUTHENTICATED",
  403: "PERMISSION_DENIED",
  404: "NOT_FOUND",
  429: "RESOURCE_EXHAUSTED",
  503: "UNAVAILABLE",
  504: "DEADLINE_EXCEEDED",
};

export function errorBody({ status, type, code, message = "Simulated error" }: Problem): object {
  const details = code && [{ "@type": "type.googleapis.com/google.rpc.ErrorInfo", reason: code }];
  const usual = STATUSES[status] ?? (status >= 500 ? "INTERNAL" : "INVALID_ARGUMENT");
  return { error: { code: status, message, status: type ?? usual, details } };
}

export const gemini: Vendor = {
  name: "gemini",
  // Google names its replies only in the body, as `responseId`. The header is for tests.
  requestIdHeader: "x-request-id",
  authenticate({ account, headers, query }) {
    if (account.acceptsKey(headers["x-goog-api-key"] ?? query.get("key") ?? undefined)) return;
    refuse("API key not valid. Please pass a valid API key.", { code: "API_KEY_INVALID" });
  },
  unknownModel: (model) => ({ status: 404, message: `models/${model} is not found for API version v1beta.` }),
  errorBody,
};

export const vertex: Vendor = {
  ...gemini,
  name: "vertex",
  authenticate({ account, headers }) {
    if (account.acceptsKey(bearerOf(headers) ?? headers["x-goog-api-key"])) return;
    refuse("Request had invalid authentication credentials. Expected OAuth 2 access token.", { status: 401 });
  },
};
