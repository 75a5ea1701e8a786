import { bearerOf, refuse, type Vendor } from "../api.ts";
import type { Problem } from "../behaviour.ts";

export interface OpenAiError {
  readonly message: string;
  readonly type: string;
  readonly param: string | null;
  readonly code: string | null;
}

export function errorOf({ status, message = "Simulated error", type, param, code }: Problem): OpenAiError {
  const usual = status >= 500 ? "server_error" : status === 429 ? "requests" : "invalid_request_error";
  const usualCode = status === 429 ? "rate_limit_exceeded" : status === 401 ? "invalid_api_key" : null;
  return { message, type: type ?? usual, param: param ?? null, code: code ?? usualCode };
}

export const openai: Vendor = {
  name: "openai",
  requestIdHeader: "x-request-id",
  authenticate({ account, headers }) {
    if (!account.acceptsKey(bearerOf(headers))) refuse("Incorrect API key provided.", { status: 401 });
  },
  unknownModel: (model) => ({
    status: 404,
    code: "model_not_found",
    message: `The model \`${model}\` does not exist or you do not have access to it.`,
  }),
  errorBody: (problem) => ({ error: errorOf(problem) }),
};

export const azure: Vendor = {
  ...openai,
  name: "azure",
  authenticate({ account, headers, params, query }) {
    if (!account.acceptsKey(headers["api-key"] ?? bearerOf(headers))) {
      refuse("Access denied due to invalid subscription key or wrong API endpoint.", { status: 401, code: "401" });
    }
    if (params.deployment && !query.has("api-version")) refuse("Resource not found", { status: 404, code: "404" });
  },
  unknownModel: () => ({ status: 404, code: "DeploymentNotFound", message: "The API deployment does not exist." }),
};
