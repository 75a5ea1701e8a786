import { afterAll, beforeAll, beforeEach, expect, test } from "@jest/globals";
import { EventStreamCodec } from "@smithy/eventstream-codec";
import OpenAI from "openai";
import { startSimulator } from "./index.ts";

let simulator;
let openai;
beforeAll(async () => {
  simulator = await startSimulator({ models: ["m"] });
  openai = new OpenAI({ baseURL: `${simulator.url}/v1`, apiKey: "any", maxRetries: 0 });
});
beforeEach(() => simulator.reset());
afterAll(() => simulator.close());

const post = (path, body) => fetch(simulator.url + path, { method: "POST", body: JSON.stringify(body) });
const gemini = { contents: [{ parts: [{ text: "hi" }] }] };

async function binaryFrames(response) {
  const codec = new EventStreamCodec(
    (bytes) => Buffer.from(bytes).toString(),
    (text) => Buffer.from(text),
  );
  const frames = [];
  for (
    let rest = Buffer.from(await response.arrayBuffer());
    rest.length > 0;
    rest = rest.subarray(rest.readUInt32BE())
  ) {
    const { headers, body } = codec.decode(rest.subarray(0, rest.readUInt32BE()));
    frames.push([
      (headers[":event-type"] ?? headers[":exception-type"]).value,
      JSON.parse(Buffer.from(body).toString()),
    ]);
  }
  return frames;
}

test("a Responses stream folds to what was stored", async () => {
  simulator.next({ reasoning: "Hm.", text: "One two", toolCalls: [{ name: "f", arguments: { a: 1 } }] });
  const folded = await openai.responses.stream({ model: "m", input: "hi" }).finalResponse();
  const stored = await openai.responses.retrieve(folded.id);
  expect(stored.output.map(({ type }) => type)).toEqual(["reasoning", "message", "function_call"]);
  expect(folded.output).toMatchObject(stored.output);
});

test("Converse fails in band with an exception frame", async () => {
  simulator.next({ fault: { kind: "error", at: "mid-output", error: { status: 429 } } });
  const response = await post("/model/m/converse-stream", { messages: [{ role: "user", content: [{ text: "hi" }] }] });
  const types = (await binaryFrames(response)).map(([type]) => type);
  expect(types).toEqual(["messageStart", "contentBlockDelta", "throttlingException"]);
});

test("InvokeModel wraps Claude's events", async () => {
  const body = { anthropic_version: "bedrock-2023-05-31", max_tokens: 1, messages: [{ role: "user", content: "hi" }] };
  const frames = await binaryFrames(await post("/model/m/invoke-with-response-stream", body));
  expect(frames.slice(-2).map(([, { bytes }]) => JSON.parse(atob(bytes)))).toMatchObject([
    { type: "message_delta", delta: { stop_reason: "max_tokens" } },
    { type: "message_stop" },
  ]);
});

test("Gemini streams an array without alt=sse, and counts thoughts apart", async () => {
  simulator.next({ text: "One two", usage: { input: 10, output: 320, reasoning: 300 } });
  const chunks = await (await post("/v1beta/models/m:streamGenerateContent", gemini)).json();
  expect(chunks).toHaveLength(3);
  expect(chunks[2].usageMetadata).toMatchObject({
    promptTokenCount: 10,
    candidatesTokenCount: 20,
    thoughtsTokenCount: 300,
  });
});

test("scripted arguments keep every digit", async () => {
  simulator.next({ toolCalls: [{ name: "f", arguments: '{"order":9007199254740993}' }] });
  expect(await (await post("/v1beta/models/m:generateContent", gemini)).text()).toContain("9007199254740993");
});

test("a model that is not listed does not exist", async () => {
  await expect(openai.embeddings.create({ model: "other", input: "hi" })).rejects.toMatchObject({ status: 404 });
  expect((await openai.models.list()).data).toMatchObject([{ id: "m" }]);
});

test("serves images, audio, moderation and rerank", async () => {
  const file = new File(["RIFF"], "a.wav");
  expect((await openai.images.generate({ model: "m", prompt: "a fox", n: 2 })).data).toHaveLength(2);
  expect((await openai.audio.transcriptions.create({ model: "m", file })).text).toMatch("simulator");
  expect(
    (await openai.audio.speech.create({ model: "m", input: "hi", voice: "alloy" })).headers.get("content-type"),
  ).toBe("audio/pcm");
  const { results } = await openai.moderations.create({ model: "m", input: ["fine", "flagged"] });
  expect(results.map(({ flagged }) => flagged)).toEqual([false, true]);
  const ranked = await post("/v1/rerank", {
    model: "m",
    query: "red fox",
    documents: ["a whale", "a red fox"],
    top_n: 1,
  });
  expect((await ranked.json()).results).toMatchObject([{ index: 1 }]);
});
