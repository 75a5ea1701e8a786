import { randomBytes } from "node:crypto";
import { afterAll, beforeAll, beforeEach, expect, test } from "@jest/globals";
import OpenAI, { toFile } from "openai";
import { Gate, type Simulator, startSimulator } from "../../processor/src/simulator/index.ts";
import { type Gateway, KEY, startGateway } from "../support/gateway.ts";

let simulator: Simulator;
let gateway: Gateway;
let openai: OpenAI;

beforeAll(async () => {
  simulator = await startSimulator({ keys: ["provider-key"] });
  const providers = {
    oa: { vendor: "openai", apiKey: "provider-key", baseUrl: `${simulator.url}/v1` },
    azure: { vendor: "azure-openai", apiKey: "provider-key", baseUrl: simulator.url, apiVersion: "2024-10-21" },
    claude: { vendor: "anthropic", apiKey: "provider-key", baseUrl: simulator.url },
  };
  const target = (model: string, rest = {}) => ({ targets: [{ provider: "oa", model, ...rest }] });
  const models = {
    draw: target("gpt-image-1", { price: { input: 0, output: 40 } }),
    listen: target("whisper-1"),
    "listen-azure": target("ears", { provider: "azure" }),
    speak: target("tts-1", { price: { perUse: { character: 0.000015 } } }),
    rank: target("bge-reranker", { price: { input: 1, output: 0 } }),
    "omni-*": { targets: [{ provider: "oa" }] },
    claude: target("claude-sonnet-4-6", { provider: "claude" }),
  };
  gateway = await startGateway({ providers, models });
  openai = new OpenAI({ baseURL: `${gateway.url}/v1`, apiKey: KEY, maxRetries: 0 });
});

afterAll(async () => {
  await simulator.close();
  await gateway?.stop();
});

beforeEach(() => simulator.reset());

const recording = randomBytes(3 * 2 ** 20);
const transcribe = async (rest = {}) =>
  openai.audio.transcriptions
    .create({ model: "listen", file: await toFile(recording, "né.wav"), ...rest })
    .withResponse();

test("an image is routed by model, and priced by its tokens", async () => {
  const { data, response } = await openai.images.generate({ model: "draw", prompt: "a fox", n: 2 }).withResponse();
  expect(data.data).toHaveLength(2);
  expect(simulator.requests[0].body).toEqual({ model: "gpt-image-1", prompt: "a fox", n: 2 });
  expect(await gateway.row(response)).toMatchObject({ estimated: false, tokens: { output: 544 }, costUsd: "0.02176" });
});

test("an edit's input image has no price of its own, so its row is an estimate", async () => {
  const usage = { input_tokens: 300, input_tokens_details: { image_tokens: 290 }, output_tokens: 100 };
  simulator.next({ raw: { body: { data: [], usage } } });
  const image = [await toFile(Buffer.from("a"), "a.png"), await toFile(Buffer.from("b"), "b.png")];
  const { response } = await openai.images.edit({ model: "draw", prompt: "a fox", image }).withResponse();
  expect(await gateway.row(response)).toMatchObject({ estimated: true, tokens: { input: 300, output: 100 } });
});

test("an upload arrives whole under the provider's model name, and is priced by its length", async () => {
  simulator.next({ raw: { body: { text: "hello", usage: { type: "duration", seconds: 60 } } } });
  const { data, response } = await transcribe();
  expect(data.text).toBe("hello");
  const [{ model, bytes }] = simulator.requests;
  expect([model, bytes.includes(recording)]).toEqual(["whisper-1", true]);
  expect(response.headers.get("x-gateway-cost-usd")).toBe("0.006");
});

test("a transcript in plain text says nothing of its length, so its row is an estimate", async () => {
  simulator.next({ raw: { body: "hello" }, headers: { "content-type": "text/plain" } });
  const { data, response } = await transcribe({ response_format: "text" });
  expect(data).toBe("hello");
  expect(await gateway.row(response)).toMatchObject({ estimated: true, status: 200 });
});

test("Azure has the deployment in the path", async () => {
  await transcribe({ model: "listen-azure" });
  expect(simulator.requests[0].path).toBe("/openai/deployments/ears/audio/transcriptions?api-version=2024-10-21");
});

test("speech can be played before it has ended, and is priced by its characters", async () => {
  const gate = new Gate("mid-output");
  simulator.next({ gate });
  const reply = await openai.audio.speech.create({
    model: "speak",
    voice: "alloy",
    input: "né🙂".repeat(100),
    response_format: "pcm",
  });
  expect(reply.headers.get("content-type")).toBe("audio/pcm");
  let bytes = 0;
  for await (const chunk of reply.body) {
    bytes += chunk.length;
    gate.release();
  }
  expect(bytes).toBe(4800);
  expect(await gateway.row(reply)).toMatchObject({ estimated: false, costUsd: "0.0045" });
});

test("speech that breaks off does not pass for whole", async () => {
  simulator.next({ fault: { kind: "close", at: "mid-output" } });
  const speech = openai.audio.speech.create({ model: "speak", voice: "alloy", input: "hi" });
  await expect(speech.then((reply) => reply.arrayBuffer())).rejects.toThrow();
});

const events = (...list: object[]) => ({
  raw: { body: list.map((event) => `data: ${JSON.stringify(event)}\n\n`).join(""), cuts: [7, 70] },
  headers: { "content-type": "text/event-stream" },
});
const partial = { type: "image_generation.partial_image", b64_json: "AAAA" };

test("a streamed image is metered from its last event", async () => {
  const completed = {
    type: "image_generation.completed",
    b64_json: "BBBB",
    usage: { input_tokens: 5, output_tokens: 100 },
  };
  simulator.next(events(partial, completed));
  const { data, response } = await openai.images
    .generate({ model: "draw", prompt: "a fox", stream: true })
    .withResponse();
  expect(await Array.fromAsync(data)).toEqual([partial, completed]);
  expect(await gateway.row(response)).toMatchObject({ estimated: false, costUsd: "0.004" });
});

test("a stream that ends before its last event raises an error", async () => {
  simulator.next(events(partial));
  const stream = openai.images.generate({ model: "draw", prompt: "a fox", stream: true });
  await expect(stream.then((each) => Array.fromAsync(each))).rejects.toThrow(/ended before/);
});

test("moderation has OpenAI's default model", async () => {
  const { results } = await openai.moderations.create({ input: "flagged" });
  expect([results[0].flagged, simulator.requests[0].model]).toEqual([true, "omni-moderation-latest"]);
});

test("rerank is metered", async () => {
  const reply = await gateway.post("/v1/rerank", { model: "rank", query: "fox", documents: ["a fox", "a dog"] });
  expect(await reply.json()).toMatchObject({ results: [{ index: 0 }, { index: 1 }] });
  expect(await gateway.row(reply)).toMatchObject({
    servedBy: "oa/bge-reranker",
    tokens: { input: simulator.bill[0].tokens.input },
  });
});

const field = (name: string, value: string) =>
  `--b\r\nContent-Disposition: form-data; name="${name}"\r\n\r\n${value}\r\n`;
const FORM = { "content-type": "multipart/form-data; boundary=b" };

test.each([
  { want: "model twice", status: 400, headers: FORM, body: `${field("model", "listen")}${field("model", "x")}--b--` },
  { want: "closing boundary", status: 400, headers: FORM, body: field("model", "listen") },
  { want: "model is required", status: 400, headers: FORM, body: `${field("file", "x")}--b--` },
  {
    want: "anthropic has no /audio/transcriptions",
    status: 400,
    headers: FORM,
    body: `${field("model", "claude")}--b--`,
  },
  {
    want: "key",
    status: 401,
    headers: { ...FORM, authorization: "Bearer wrong" },
    body: `${field("model", "listen")}--b--`,
  },
])("refuses with the cause: $want", async ({ want, status, headers, body }) => {
  const reply = await gateway.post("/v1/audio/transcriptions", body, { headers });
  expect([reply.status, await reply.text()]).toEqual([status, expect.stringContaining(want)]);
  expect(simulator.received).toBe(0);
});
