import { expect, test } from "@jest/globals";
import { Json } from "../../wire/json.ts";
import { cohereEmbeddings, titanEmbeddings } from "./bedrock.ts";
import type { EmbeddingFormat } from "./contract.ts";
import { encodeEmbeddings } from "./encode.ts";
import { geminiEmbeddings } from "./gemini.ts";
import { findRoute, parseRequest } from "./index.ts";
import { openaiEmbeddings } from "./openai.ts";
import { vertexPredict } from "./vertex.ts";

const OPENAI = "/v1/embeddings";
const GEMINI_ONE = "/v1beta/models/alias:embedContent";
const GEMINI_BATCH = "/v1/models/alias:batchEmbedContents";
const openai = openaiEmbeddings();

function encode(path: string, body: object, format: EmbeddingFormat, options = {}) {
  const head = { method: "POST", authority: "", path, headers: {} };
  const request = parseRequest(findRoute("POST", path) as never, head, Buffer.from(JSON.stringify(body)));
  const { bodies, dropped, read } = encodeEmbeddings(request, format, "real", { unsupported: "reject", ...options });
  return {
    dropped,
    sent: bodies.map((pieces) => JSON.parse(Buffer.concat(pieces).toString())),
    read: (...replies: object[]) =>
      read(replies.map((reply) => ({ status: 200, headers: {}, body: Buffer.from(JSON.stringify(reply)) }))),
  };
}

const bodyOf = (answer: { reply(): { body: Buffer } }) => JSON.parse(answer.reply().body.toString());
const text = (value: string) => ({ parts: [{ text: value }] });

test("floats become little-endian float32 in base64 when the client asks for that", () => {
  const { read } = encode(OPENAI, { model: "m", input: "a", encoding_format: "base64" }, openai);
  expect(bodyOf(read({ data: [{ embedding: [1, -2] }] })).data[0].embedding).toBe("AACAPwAAAMA=");
});

test("base64 becomes floats when the client did not ask for it", () => {
  const { read } = encode(GEMINI_ONE, { content: text("a") }, openai);
  expect(bodyOf(read({ data: [{ embedding: "AACAPwAAAMA=" }] })).embedding).toEqual({ values: [1, -2] });
});

test("between OpenAI's formats, unknown fields and token ids pass both ways", () => {
  const request = { model: "m", input: [[1, 2], [3]], input_type: "query", "x-gateway": { tenant: "t" } };
  const { sent, read } = encode(OPENAI, request, openai);
  expect(sent).toEqual([{ model: "real", input: [[1, 2], [3]], input_type: "query" }]);
  const reply = { data: [{ embedding: [1] }, { embedding: [2] }], usage: { prompt_tokens: 3 }, novel: true };
  expect(bodyOf(read(reply))).toEqual(reply);
});

test("batches are joined in order, whatever order each came back in", () => {
  const { sent, read } = encode(OPENAI, { model: "m", input: ["a", "b", "c"] }, openaiEmbeddings({ maxInputs: 2 }));
  expect(sent.map((body) => body.input)).toEqual([["a", "b"], ["c"]]);
  const data = [1, 0].map((index) => ({ index, embedding: [index] }));
  const answer = read(
    { data, usage: { prompt_tokens: 5 } },
    { data: [{ embedding: [2] }], usage: { total_tokens: 2 } },
  );
  expect(bodyOf(answer).data).toEqual([0, 1, 2].map((index) => ({ object: "embedding", index, embedding: [index] })));
  expect(answer.events[0]).toMatchObject({ usage: { input: 7 }, final: true });
});

test.each([
  { name: "Gemini", format: geminiEmbeddings, input: Array(201).fill("a"), want: 3 },
  { name: "Cohere", format: cohereEmbeddings, input: Array(97).fill("a"), want: 2 },
  { name: "Titan", format: titanEmbeddings, input: ["a", "b", "c"], want: 3 },
  { name: "OpenAI by count", format: openai, input: Array(2049).fill("a"), want: 2 },
  { name: "OpenAI by tokens", format: openai, input: Array(30).fill("x".repeat(30_000)), want: 2 },
  { name: "Vertex by tokens", format: vertexPredict(250), input: Array(10).fill("x".repeat(8000)), want: 2 },
])("splits into the batches that $name allows", ({ format, input, want }) => {
  expect(encode(OPENAI, { model: "m", input }, format).sent).toHaveLength(want);
});

test("inputs with different options never share a batch", () => {
  const requests = [
    { content: text("a"), taskType: "RETRIEVAL_QUERY" },
    { content: text("b"), outputDimensionality: 256 },
  ];
  expect(encode(GEMINI_BATCH, { requests }, cohereEmbeddings).sent).toEqual([
    { texts: ["a"], input_type: "search_query" },
    { texts: ["b"], input_type: "search_document", output_dimension: 256 },
  ]);
});

test("a count that the provider does not give is an estimate", () => {
  const { read } = encode(OPENAI, { model: "m", input: "twelve bytes" }, geminiEmbeddings);
  expect(read({ embeddings: [{ values: [1] }] }).events[0]).toMatchObject({ usage: { input: 3 }, final: false });
});

test.each([
  { name: "a missing batch", replies: [{ embedding: [1], inputTextTokenCount: 4 }] },
  { name: "a batch that is no vector", replies: [{ embedding: [1], inputTextTokenCount: 4 }, { embedding: 3 }] },
])("$name fails the call, and the rest is still counted", ({ replies }) => {
  const { read } = encode(OPENAI, { model: "m", input: ["a", ""] }, titanEmbeddings);
  expect(read(...replies).events).toMatchObject([{ usage: { input: 4 } }, { failure: { kind: "malformed" } }]);
});

test("hints are reported; other fields are refused by name unless the app drops them", () => {
  const request = { model: "m", input: "a", user: "u", truncate: true };
  expect(() => encode(OPENAI, request, titanEmbeddings)).toThrow("has no truncate");
  expect(encode(OPENAI, request, titanEmbeddings, { unsupported: "drop" }).dropped).toEqual(["user", "truncate"]);
  expect(encode(GEMINI_ONE, { content: text("a"), taskType: "CLUSTERING" }, openai).dropped).toEqual(["taskType"]);
});

test("extras reach the provider, but cannot replace the input", () => {
  const withExtra = (extra: object) =>
    encode(OPENAI, { model: "m", input: "a" }, cohereEmbeddings, {
      extra: Json.parse(Buffer.from(JSON.stringify(extra))),
    });
  expect(withExtra({ input_type: "search_query" }).sent).toEqual([{ texts: ["a"], input_type: "search_query" }]);
  expect(() => withExtra({ texts: ["b"] })).toThrow("texts cannot be set");
});

test.each([
  [{ input: "a" }, "model is required"],
  [{ model: "m" }, "input is required"],
  [{ model: "m", input: [] }, "input must be a list of 1 to 16384"],
  [{ model: "m", input: ["a", {}] }, "input[1] must be a string"],
  [{ model: "m", input: "a", dimensions: 0 }, "dimensions must be an integer of at least 1"],
  [{ model: "m", input: "a", encoding_format: "hex" }, "encoding_format must be one of"],
  [{ model: "m", input: [1, 2] }, "input holds token ids"],
  [{ model: "m", input: Array(2049).fill("a") }, "2049 requests"],
])("refuses request %#: %s", (body, want) => {
  expect(() => encode(OPENAI, body, titanEmbeddings)).toThrow(want);
});
