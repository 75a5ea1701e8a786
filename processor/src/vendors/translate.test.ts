import { expect, test } from "@jest/globals";
import { systemClock } from "../base/clock.ts";
import { Secret } from "../base/secret.ts";
import * as embeddings from "../dialects/embeddings/index.ts";
import * as generation from "../dialects/index.ts";
import { findObjectRoute } from "../dialects/pass-through/objects.ts";
import { silentLog } from "../telemetry/log.ts";
import { createAccount } from "./account.ts";
import { translate } from "./translate.ts";

const messages = [{ role: "user", content: "hi" }];

async function send(vendor, path: string, body: object, { headers = {}, model = "m", ...target } = {}) {
  const account = createAccount({
    vendor,
    provider: "p",
    apiKey: new Secret("k"),
    baseUrls: [new URL("https://provider.example")],
    clock: systemClock,
    log: silentLog,
  });
  const family = generation.findRoute("POST", path) ? generation : embeddings;
  const head = { method: "POST", authority: "", path, headers };
  const bytes = Buffer.from(JSON.stringify({ model: "alias", ...body }));
  const request = family.parseRequest(family.findRoute("POST", path) as never, head, bytes);
  const destination = { account, model, capabilities: { features: {} }, ...target };
  const translation = translate(request, destination, { unsupported: "reject", owner: "t/a" });
  const [sent] = await translation.requests(account.endpoints[0]);
  return { path: sent.path, body: JSON.parse(Buffer.concat(sent.body).toString()), dropped: translation.dropped };
}

test.each([
  { vendor: "openai", target: {}, want: "/responses" },
  { vendor: "vllm", target: {}, want: "/v1/chat/completions" },
  { vendor: "vllm", target: { dialect: "responses" }, want: "/v1/responses" },
  { vendor: "groq", target: {}, want: "/openai/v1/responses" },
  { vendor: "bedrock", target: { model: "us.anthropic.claude-x" }, want: "/model/us.anthropic.claude-x/converse" },
  { vendor: "gemini", target: { model: "models/a/../b?c" }, want: "/v1beta/models/a%2F..%2Fb%3Fc:generateContent" },
])("a Responses client reaches $vendor $target at $want", async ({ vendor, target, want }) => {
  expect((await send(vendor, "/v1/responses", { input: "hi" }, target)).path).toBe(want);
});

test("Mistral gets its own field names, and tool ids of nine characters", async () => {
  const call = { id: "toolu_0123456789", type: "function", function: { name: "f", arguments: "{}" } };
  const history = [
    { role: "developer", content: "Be brief." },
    ...messages,
    { role: "assistant", tool_calls: [call] },
    { role: "tool", tool_call_id: call.id, content: "1" },
    ...messages,
  ];
  const request = { messages: history, max_completion_tokens: 9, seed: 1, user: "u", stream: true };
  const { body, dropped } = await send("mistral", "/v1/chat/completions", request);
  expect(Object.keys(body).sort()).toEqual(["max_tokens", "messages", "model", "random_seed", "stream"]);
  expect(body.messages.map(({ role }) => role)).toEqual(["system", "user", "assistant", "tool", "assistant", "user"]);
  expect(body.messages[3].tool_call_id).toMatch(/^[A-Za-z0-9]{9}$/);
  expect(body.messages[2].tool_calls[0].id).toBe(body.messages[3].tool_call_id);
  expect(dropped).toEqual(["user"]);
});

test.each([
  { vendor: "openai", model: "gpt-5", want: { max_completion_tokens: 9 } },
  { vendor: "openai", model: "gpt-4o", want: { max_tokens: 9 } },
  { vendor: "azure-openai", model: "prod", want: { max_completion_tokens: 9 } },
])("max_tokens reaches $model at $vendor as $want", async ({ vendor, model, want }) => {
  const { body } = await send(vendor, "/v1/chat/completions", { messages, max_tokens: 9 }, { model });
  expect(body).toEqual({ model, messages, ...want });
});

test("Groq's lack of logprobs is refused by name", async () => {
  await expect(send("groq", "/v1/chat/completions", { messages, logprobs: true })).rejects.toThrow("logprobs");
});

test.each([
  { model: "us.meta.llama4-scout", want: false },
  { model: "us.amazon.nova-pro-v1:0", want: true },
  { model: "arn:aws:bedrock:us-east-1:1:application-inference-profile/x", want: true },
])("a cache point goes to $model: $want", async ({ model, want }) => {
  const system = [{ type: "text", text: "Be brief.", cache_control: { type: "ephemeral" } }];
  const { body } = await send("bedrock", "/v1/messages", { system, messages, max_tokens: 9 }, { model });
  expect(JSON.stringify(body).includes("cachePoint")).toBe(want);
});

test("Bedrock gets the tool search under its own flag", async () => {
  const target = { model: "anthropic.claude-x", headers: { "anthropic-beta": "advanced-tool-use-2025-11-20" } };
  const { body } = await send("bedrock", "/v1/messages", { messages, max_tokens: 9 }, target);
  expect(body.anthropic_beta).toEqual(["tool-search-tool-2025-10-19"]);
});

test("reasoning that is only an id of unknown origin is left out, since the provider would look it up", async () => {
  const input = [{ type: "reasoning", id: "rs_1", summary: [] }, { type: "item_reference", id: "rs_2" }, ...messages];
  expect(await send("openai", "/v1/responses", { input })).toMatchObject({
    body: { input: messages },
    dropped: ["input[0]", "input[1]"],
  });
});

test("an Azure client's embeddings name the model in the path", async () => {
  const path = "/openai/deployments/search/embeddings?api-version=2024-10-21";
  expect(embeddings.findRoute("POST", path)).toMatchObject({ model: "search" });
  expect((await send("openai", path, { input: "a" })).body).toEqual({ model: "m", input: "a" });
});

test.each([
  ["GET", "/v1/files?limit=2", {}, { dialect: "chat", path: "/files", query: "?limit=2" }],
  ["GET", "/v1beta/files?pageSize=2&key=secret", {}, { dialect: "gemini", query: "?pageSize=2" }],
  ["POST", "/v1/files?beta=true", { "anthropic-version": "x" }, { dialect: "messages", path: "/v1/files" }],
  ["POST", "/upload/v1beta/files", { "x-goog-api-key": "k" }, { dialect: "gemini", path: "/upload/v1beta/files" }],
  ["POST", "/v1beta/models/gemini-2.5-pro:batchGenerateContent", {}, { dialect: "gemini" }],
  ["POST", "/v1/files/../chat/completions", {}, undefined],
  ["POST", "/v1/files/%2e%2e/responses", {}, undefined],
  ["POST", "/v1/responses/resp_1", {}, undefined],
])("%s %s %j is for the stored object %j", (method, path, headers, want) => {
  expect(findObjectRoute({ method, path, headers, authority: "" })).toEqual(want && expect.objectContaining(want));
});
