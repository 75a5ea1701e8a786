import { expect, test } from "@jest/globals";
import { readError } from "./errors.ts";

test.each<[number, string, object, string]>([
  [400, "Your credit balance is too low to access the Anthropic API.", {}, "no-credit"],
  [429, "You exceeded your current quota.", { code: "insufficient_quota" }, "no-credit"],
  [429, "Limit reached.", { details: { error_code: "enforced_spend_limit_reached" } }, "no-credit"],
  [400, "Bad key.", { details: [{ reason: "API_KEY_INVALID" }] }, "credential-rejected"],
  [400, "insufficient_quota: Extra inputs are not permitted", {}, "invalid-request"],
  [400, "Your credit balance is too low: Extra inputs are not permitted", {}, "invalid-request"],
  [400, "Unrecognized request argument supplied: ExpiredToken", {}, "invalid-request"],
  [400, "Bad field.", { details: [{ description: 'Unknown name "reason":"API_KEY_INVALID"' }] }, "invalid-request"],
  [404, "model: claude-insufficient_quota", {}, "not-found"],
  [403, "Project `p` does not have access to model `m`", {}, "access-denied"],
  [403, "Your API key does not have permission to use the specified resource.", {}, "access-denied"],
  [403, "User: arn:aws:iam::1:role/r is not authorized to perform: bedrock:InvokeModel", {}, "access-denied"],
  [403, "You do not have permission to access the File abc or it may not exist.", {}, "forbidden"],
  [403, "Your input was flagged.", {}, "forbidden"],
  [403, "Request blocked.", {}, "forbidden"],
])("a %d that says %j with %j is %s", (status, message, more, kind) => {
  const body = Buffer.from(JSON.stringify({ error: { message, ...more } }));
  expect(readError("chat", { status, headers: {}, body }).kind).toBe(kind);
});
