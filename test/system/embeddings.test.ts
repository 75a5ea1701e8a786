import { GoogleGenAI } from "@google/genai";
import { afterAll, beforeAll, beforeEach, describe, expect, test } from "@jest/globals";
import OpenAI from "openai";
import { type Simulator, startSimulator } from "../../processor/src/simulator/index.ts";
import { type Gateway, KEY, startGateway } from "../support/gateway.ts";
import { allRecordings, NO_RECORDINGS } from "../support/recordings.ts";

let simulator: Simulator;
let gateway: Gateway;
let openai: OpenAI;

beforeAll(async () => {
  simulator = await startSimulator();
  const at = (path: string) => ({ apiKey: "provider-key", baseUrl: simulator.url + path });
  const providers = {
    openai: { vendor: "openai", ...at("/v1") },
    voyage: { vendor: "openai-compatible", ...at("/v1") },
    azure: { vendor: "azure-openai", ...at("") },
    gemini: { vendor: "gemini", ...at("") },
    vertex: { vendor: "vertex", project: "acme", region: "global", ...at("") },
    bedrock: { vendor: "bedrock", region: "us-east-1", ...at("") },
    anthropic: { vendor: "anthropic", ...at("") },
  };
  const small = { provider: "openai", model: "text-embedding-3-small" };
  const models = {
    ...Object.fromEntries(
      Object.keys(providers).map((provider) => [`${provider}.*`, { targets: [{ provider, model: "*" }] }]),
    ),
    priced: { targets: [{ provider: "bedrock", model: "cohere.embed-v4:0", price: { input: 2, output: 0 } }] },
    "gemini-like": { targets: [small] },
    search: {
      targets: [
        small,
        { provider: "gemini", model: "gemini-embedding-001" },
        { provider: "azure", model: "prod", baseModel: small.model },
      ],
    },
  };
  gateway = await startGateway({ providers, models, cache: { ttl: 0 } });
  openai = new OpenAI({ baseURL: `${gateway.url}/v1`, apiKey: KEY, maxRetries: 0 });
});

afterAll(async () => {
  await gateway?.stop();
  await simulator.close();
});

beforeEach(() => simulator.reset());

const texts = (count: number) =>
  Array.from({ length: count }, (_, index) => (index === 0 ? "a fox ran off" : `text number${index}`));

async function viaGemini(model: string, inputs: string[]) {
  const requests = inputs.map((text) => ({ model: `models/${model}`, content: { parts: [{ text }] } }));
  const reply = await gateway.post(`/v1beta/models/${encodeURIComponent(model)}:batchEmbedContents`, { requests });
  return { reply, body: (await reply.json()) as { embeddings: { values: number[] }[]; error: { message: string } } };
}

test.each([
  { model: "openai.text-embedding-3-small", inputs: 2049, requests: 2 },
  { model: "azure.prod", inputs: 3, requests: 1 },
  { model: "gemini.gemini-embedding-001", inputs: 201, requests: 3 },
  { model: "vertex.text-embedding-005", inputs: 251, requests: 2 },
  { model: "vertex.gemini-embedding-001", inputs: 3, requests: 3 },
  { model: "vertex.gemini-embedding-2", inputs: 3, requests: 3 },
  { model: "bedrock.amazon.titan-embed-text-v2:0", inputs: 20, requests: 20 },
  { model: "bedrock.cohere.embed-v4:0", inputs: 97, requests: 2 },
  { model: "bedrock.amazon.nova-2-multimodal-embeddings-v1:0", inputs: 2, requests: 2 },
])(
  "$inputs inputs for $model take $requests requests, and each keeps its vector",
  async ({ model, inputs, requests }) => {
    const input = texts(inputs);
    const { data } = await openai.embeddings.create({ model, input });
    expect(simulator.requests).toHaveLength(requests);
    expect(data.map(({ index }) => index)).toEqual([...input.keys()]);

    const { body } = await viaGemini(model, [input[inputs - 1], input[0]]);
    const [last, first] = body.embeddings.map(({ values }) => values.map(Math.fround));
    expect(last).not.toEqual(first);
    expect([data[inputs - 1], data[0]].map(({ embedding }) => [...embedding])).toEqual([last, first]);
  },
);

test.each([false, true])("Google's SDK gets OpenAI's vectors, with vertexai: %s", async (vertexai) => {
  // The SDK's own fetch needs a global that jest hides.
  const { models } = new GoogleGenAI({ vertexai, apiKey: KEY, httpOptions: { baseUrl: gateway.url, fetch } });
  const config = { outputDimensionality: 8, taskType: "RETRIEVAL_QUERY" };
  const { embeddings } = await models.embedContent({ model: "gemini-like", contents: "hi", config });
  expect(embeddings.map(({ values }) => values.length)).toEqual([8]);
  expect(simulator.requests[0].body).toEqual({ model: "text-embedding-3-small", input: ["hi"], dimensions: 8 });
});

test("the batches of a call make one ledger row, with the provider's count", async () => {
  const reply = await gateway.post("/v1/embeddings", { model: "priced", input: texts(200) });
  const billed = simulator.bill.reduce((total, { tokens }) => total + tokens.input, 0);
  const row = await gateway.row(reply);
  expect(row).toMatchObject({ estimated: false, tokens: { input: billed, output: 0 } });
  expect(Number(row.costUsd)).toBeCloseTo(billed * 2e-6, 12);
});

test("a fallback stays in the first target's vector space", async () => {
  simulator.always(({ path }) => (path.startsWith("/v1/") ? { error: { status: 503 } } : {}));
  const reply = await gateway.post("/v1/embeddings", { model: "search", input: "hi" });
  expect(reply.headers.get("x-gateway-served-by")).toBe("azure/prod");
  expect(simulator.requests.filter(({ path }) => path.includes("gemini"))).toEqual([]);
});

test.each([
  { model: "anthropic.claude-sonnet-4-6", input: "hi", want: "anthropic has no embeddings" },
  { model: "gemini.gemini-embedding-001", input: [[1, 2]], want: "input[0] holds token ids" },
])("refuses with the reason: $want", async ({ model, input, want }) => {
  await expect(openai.embeddings.create({ model, input })).rejects.toMatchObject({
    status: 400,
    message: expect.stringContaining(want),
  });
});

const recordings = allRecordings
  .filter(({ wire }) => wire === "embeddings")
  // Cohere's own API is not a vendor here; its models are reached through Bedrock.
  .filter(({ provider }) => provider !== "cohere");

if (recordings.length === 0) {
  test.todo(`recorded embeddings: ${NO_RECORDINGS}`);
} else {
  describe.each(recordings)("$name", ({ provider, request, response, expect: want }) => {
    const inPath = /\/models?\/([^/]+?)(?:\/invoke|:\w+)$/.exec(request.url)?.[1];
    const model = `${provider}.${inPath ? decodeURIComponent(inPath) : request.body.model}`;
    const input = Array(want.embeddings?.count ?? 1).fill("twelve bytes");
    const estimate = 3 * input.length;
    beforeEach(() =>
      simulator.always({ raw: { status: response.status, body: response.body }, headers: response.headers }),
    );

    if (want.error) {
      test("gives the provider's reason", async () => {
        const reply = await gateway.post("/v1/embeddings", { model, input });
        expect(reply.ok).toBe(false);
        expect(await reply.json()).toMatchObject({
          error: { message: expect.stringContaining(want.error.message.slice(0, 40)) },
        });
      });
      return;
    }

    test("gives the recorded vectors and count to every client", async () => {
      const base64 = await openai.embeddings.create({ model, input });
      const floats = await openai.embeddings.create({ model, input, encoding_format: "float" });
      const { body } = await viaGemini(model, input);
      const answers = [base64, floats].map(({ data }) => data.map(({ embedding }) => [...embedding]));
      for (const vectors of [...answers, body.embeddings.map(({ values }) => values)]) {
        expect(vectors.map((vector) => vector.length)).toEqual(input.map(() => want.embeddings.dimensions));
        expect(vectors[0].slice(0, 3).map(Math.fround)).toEqual(want.embeddings.first.map(Math.fround));
      }
      expect(simulator.requests[0].path).toBe(new URL(request.url).pathname.replace("example-project", "acme"));
      expect(floats.usage.total_tokens).toBe(want.usage?.inputUncached ?? estimate);
    });
  });
}
