import { afterAll, beforeAll, describe, expect, test } from "@jest/globals";
import { Hash } from "@smithy/hash-node";
import { SignatureV4 } from "@smithy/signature-v4";
import { startSimulator } from "./index.ts";

let simulator;
let other;
beforeAll(async () => {
  simulator = await startSimulator({ keys: ["k"], awsKeys: { AKID: "secret" } });
  other = await startSimulator();
});
afterAll(() => Promise.all([simulator.close(), other.close()]));

const HEADERS = { authorization: "Bearer k", "x-goog-api-key": "k", "anthropic-version": "2023-06-01" };
const user = { role: "user", content: "hi" };
const asked = { role: "user", parts: [{ text: "hi" }] };
const said = { role: "user", content: [{ text: "hi" }] };
const schema = { type: "object", properties: { city: { type: "string" } } };

const APIS = {
  chat: ["/v1/chat/completions", { model: "m", messages: [user] }],
  responses: ["/v1/responses", { model: "m", input: "hi" }],
  messages: ["/v1/messages", { model: "m", max_tokens: 2000, messages: [user] }],
  gemini: ["/v1beta/models/gemini-3-pro:generateContent", { contents: [asked] }],
  converse: ["/model/m%3A0/converse", { messages: [said] }],
  invoke: ["/model/m/invoke", { anthropic_version: "bedrock-2023-05-31", max_tokens: 9, messages: [user] }],
  embeddings: ["/v1/embeddings", { model: "m", input: "hi" }],
  azure: ["/openai/deployments/d/chat/completions?api-version=2024-10-21", { messages: [user] }],
  vertexClaude: [
    "/v1/projects/p/locations/global/publishers/anthropic/models/m@1:rawPredict",
    { anthropic_version: "vertex-2023-10-16", max_tokens: 9, messages: [user] },
  ],
};

async function post(api, fields = {}, { headers = {}, to = simulator } = {}) {
  const [path, base] = APIS[api];
  const body = JSON.stringify({ ...base, ...fields });
  const response = await fetch(to.url + path, { method: "POST", headers: { ...HEADERS, ...headers }, body });
  const json = await response.json();
  return { status: response.status, json, message: (json.error ?? json).message };
}

test.each(Object.keys(APIS))("%s accepts a plain request, and refuses an unknown field", async (api) => {
  expect((await post(api)).status).toBe(200);
  expect(await post(api, { novel: 1 })).toMatchObject({ status: 400, message: expect.stringContaining("novel") });
});

test.each([
  ["chat", 401, { error: { code: "invalid_api_key" } }],
  ["messages", 401, { type: "error", error: { type: "authentication_error" } }],
  ["gemini", 400, { error: { details: [{ reason: "API_KEY_INVALID" }] } }],
  ["converse", 403, { message: expect.any(String) }],
  ["vertexClaude", 401, { error: { status: "UNAUTHENTICATED" } }],
])("%s refuses a wrong key with %i", async (api, status, json) => {
  const headers = { authorization: "Bearer wrong", "x-goog-api-key": "wrong" };
  expect(await post(api, {}, { headers })).toMatchObject({ status, json });
});

const chatCall = (id) => ({
  role: "assistant",
  tool_calls: [{ id, type: "function", function: { name: "f", arguments: "{}" } }],
});
const chatResult = (id) => ({ role: "tool", tool_call_id: id, content: "ok" });
const toolUse = (id) => ({ role: "assistant", content: [{ type: "tool_use", id, name: "f", input: {} }] });
const toolResult = { type: "tool_result", tool_use_id: "a" };
const marked = { type: "text", text: "x", cache_control: { type: "ephemeral" } };
const thinking = { type: "enabled", budget_tokens: 1024 };
const functionCall = { role: "model", parts: [{ functionCall: { name: "f" } }] };
const functionResponse = { role: "user", parts: [{ functionResponse: { name: "f", response: {} } }] };
const converseCall = { role: "assistant", content: [{ toolUse: { toolUseId: "a", name: "f", input: {} } }] };
const toolConfig = { tools: [{ toolSpec: { name: "f", inputSchema: { json: schema } } }] };

test.each([
  ["chat", /messages/, { messages: [] }],
  ["chat", /max_completion_tokens/, { model: "gpt-5", max_tokens: 9 }],
  ["chat", /temperature/, { model: "o3", temperature: 0 }],
  ["chat", /40/, { messages: [user, chatCall("c".repeat(41)), chatResult("c".repeat(41))] }],
  ["chat", /did not have responses: a/, { messages: [user, chatCall("a"), user] }],
  ["chat", /preceding message/, { messages: [user, chatResult("a")] }],
  ["chat", /tool_choice/, { tool_choice: "auto" }],
  ["chat", /stream_options/, { stream_options: { include_usage: true } }],
  ["chat", /word 'json'/, { response_format: { type: "json_object" } }],
  [
    "chat",
    /additionalProperties/,
    { tools: [{ type: "function", function: { name: "f", strict: true, parameters: schema } }] },
  ],
  ["responses", /max_output_tokens/, { max_output_tokens: 15 }],
  ["responses", /Previous response/, { previous_response_id: "resp_1" }],
  ["responses", /No tool call found/, { input: [{ type: "function_call_output", call_id: "a", output: "" }] }],
  ["responses", /No tool output/, { input: [{ type: "function_call", call_id: "a", name: "f", arguments: "{}" }] }],
  ["responses", /following item/, { input: [{ type: "reasoning", id: "rs_1", summary: [] }, user] }],
  [
    "responses",
    /output_text|content/,
    { input: [{ role: "assistant", content: [{ type: "input_text", text: "x" }] }] },
  ],
  ["messages", /max_tokens/, { max_tokens: undefined }],
  ["messages", /non-whitespace/, { messages: [{ role: "user", content: " " }] }],
  ["messages", /content.0.id/, { messages: [user, toolUse("a.b")] }],
  [
    "messages",
    /immediately after: a/,
    { messages: [user, toolUse("a"), { role: "user", content: [marked, toolResult] }] },
  ],
  ["messages", /unexpected `tool_use_id`/, { messages: [{ role: "user", content: [toolResult] }] }],
  ["messages", /Found 5/, { system: Array(5).fill(marked) }],
  ["messages", /greater than/, { thinking, max_tokens: 1024 }],
  ["messages", /set to 1/, { thinking, temperature: 0 }],
  ["messages", /adaptive/, { model: "claude-opus-4-7", thinking }],
  ["messages", /cannot both/, { model: "claude-sonnet-4-5-20250929", temperature: 0, top_p: 1 }],
  ["messages", /prefill/, { model: "claude-opus-4-6", messages: [user, { role: "assistant", content: "So" }] }],
  ["invoke", /model/, { model: "m" }],
  ["gemini", /parts/, { contents: [{ role: "user", parts: [] }] }],
  ["gemini", /number of function response/, { contents: [asked, functionCall, asked] }],
  ["gemini", /missing a thought_signature/, { contents: [asked, functionCall, functionResponse] }],
  [
    "gemini",
    /additionalProperties/,
    { tools: [{ function_declarations: [{ name: "f", parameters: { additionalProperties: false } }] }] },
  ],
  ["gemini", /only one/, { generationConfig: { thinkingConfig: { thinkingBudget: 9, thinkingLevel: "low" } } }],
  ["gemini", /mime type/, { generationConfig: { responseJsonSchema: schema } }],
  ["converse", /blank/, { messages: [{ role: "user", content: [{ text: " " }] }] }],
  ["converse", /alternate/, { messages: [said, said] }],
  ["converse", /toolConfig/, { messages: [said, converseCall] }],
  ["converse", /Ids: a/, { messages: [said, converseCall, said], toolConfig }],
  ["converse", /none/, { toolConfig: { ...toolConfig, toolChoice: { none: {} } } }],
  ["embeddings", /input/, { input: ["a", ""] }],
])("%s refuses with %s", async (api, message, fields) => {
  expect(await post(api, fields)).toMatchObject({ status: 400, message: expect.stringMatching(message) });
});

test("the newer Messages version refuses sampling fields", async () => {
  expect((await post("messages", { top_k: 1 })).status).toBe(200);
  expect((await post("messages", { top_k: 1 }, { headers: { "anthropic-version": "2026-10-21" } })).status).toBe(400);
});

describe.each([
  {
    api: "messages",
    first: { thinking },
    replay: ({ content }) => ({ messages: [user, { role: "assistant", content }, user] }),
  },
  {
    api: "converse",
    first: { additionalModelRequestFields: { thinking } },
    replay: ({ output }) => ({ messages: [said, output.message, said] }),
  },
  {
    api: "responses",
    first: { reasoning: { effort: "low" }, include: ["reasoning.encrypted_content"] },
    replay: ({ output }) => ({ input: [user, ...output, user] }),
  },
  {
    api: "gemini",
    first: { tools: [{ functionDeclarations: [{ name: "f" }] }] },
    replay: ({ candidates }) => ({ contents: [asked, candidates[0].content, functionResponse] }),
  },
])("a signature from $api", ({ api, first, replay }) => {
  test("is good only as it was issued, and only there", async () => {
    const next = replay((await post(api, first)).json);
    const altered = JSON.parse(JSON.stringify(next).replace(/(ignature|encrypted_content)":"/, "$&AAAA"));
    expect((await post(api, next)).status).toBe(200);
    expect((await post(api, altered)).status).toBe(400);
    expect((await post(api, next, { to: other })).status).toBe(400);
  });
});

test("a stored response carries its calls into the next turn, until it is deleted", async () => {
  const { json } = await post("responses", { tools: [{ type: "function", name: "f", parameters: schema }] });
  const [{ call_id, arguments: args }] = json.output;
  expect(args).toBe('{"city":"simulated"}');
  const next = { previous_response_id: json.id, input: [{ type: "function_call_output", call_id, output: "sunny" }] };
  expect((await post("responses", next)).json.output[0].content[0].text).toMatch(/returned: sunny$/);
  await fetch(`${simulator.url}/v1/responses/${json.id}`, { method: "DELETE", headers: HEADERS });
  expect((await post("responses", next)).json.error.code).toBe("previous_response_not_found");
});

test("a thread continues only where it was created", async () => {
  const { json } = await post("messages", { thread: { type: "create" }, tools: [{ name: "f", input_schema: schema }] });
  const content = [{ type: "tool_result", tool_use_id: json.content[0].id, content: "sunny" }];
  const next = { thread: { type: "continue", previous_message_id: json.id }, messages: [{ role: "user", content }] };
  expect((await post("messages", next)).json.content[0].text).toMatch(/returned: sunny$/);
  expect((await post("messages", next, { to: other })).json.error.details).toEqual({ error_code: "thread_not_found" });
});

test("a SigV4 signature covers the body", async () => {
  const credentials = { accessKeyId: "AKID", secretAccessKey: "secret" };
  const signer = new SignatureV4({
    credentials,
    region: "eu-west-1",
    service: "bedrock",
    sha256: Hash.bind(null, "sha256"),
  });
  const [path, body] = APIS.converse;
  const unsigned = { method: "POST", path, headers: { host: new URL(simulator.url).host }, body: JSON.stringify(body) };
  const { headers } = await signer.sign(unsigned);
  expect((await post("converse", {}, { headers })).status).toBe(200);
  expect((await post("converse", { system: [] }, { headers })).status).toBe(403);
});
