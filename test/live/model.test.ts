import Anthropic from "@anthropic-ai/sdk";
import { afterAll, beforeAll, expect, test } from "@jest/globals";
import OpenAI from "openai";
import { KEY, startGateway } from "../support/gateway.ts";
import { freePort } from "../support/ports.ts";
import { startProcess } from "../support/processes.ts";
import { findProgram } from "../support/servers.ts";
import { findModel } from "./model.ts";

const SET_UP_LIMIT_MS = 30 * 60_000;
const ANSWER_LIMIT_MS = 5 * 60_000;

let server;
let serverUrl;
let gateway;
beforeAll(async () => {
  const [program, model, port] = await Promise.all([findProgram("llama-server"), findModel(), freePort()]);
  serverUrl = `http://127.0.0.1:${port}`;
  const where = ["--host", "127.0.0.1", "--port", `${port}`, "--offline", "--metrics"];
  const how = ["--ctx-size", "1024", "--parallel", "1", "--threads", "1", "--temp", "0"];
  server = startProcess(program, ["--model", model, ...where, ...how]);
  await server.until(async () => (await fetch(`${serverUrl}/health`)).ok);
  gateway = await startGateway({
    providers: { local: { vendor: "openai-compatible", baseUrl: `${serverUrl}/v1` } },
    models: {
      smol: { targets: [{ provider: "local", model: "smollm2", price: { input: 1, output: 2, cacheRead: 0 } }] },
    },
  });
}, SET_UP_LIMIT_MS);
afterAll(async () => {
  await gateway?.stop();
  await server?.stop();
});

/** What the server has computed so far. These counters do not pass through the gateway, as a reply's usage does. */
async function serverCounts() {
  const metrics = await (await fetch(`${serverUrl}/metrics`)).text();
  const counter = (name) => Number(new RegExp(`^llamacpp:${name} (\\S+)`, "m").exec(metrics)[1]);
  return { input: counter("prompt_tokens_total"), output: counter("tokens_predicted_total") };
}

async function promptLength(messages) {
  const post = async (path, body) =>
    (await fetch(serverUrl + path, { method: "POST", body: JSON.stringify(body) })).json();
  const { prompt } = await post("/apply-template", { messages });
  return (await post("/tokenize", { content: prompt })).tokens.length;
}

async function askWithOpenAi(request) {
  const client = new OpenAI({ baseURL: `${gateway.url}/v1`, apiKey: KEY, maxRetries: 0 });
  const { data, response } = await client.chat.completions.create(request).withResponse();
  const chunks = await Array.fromAsync(data);
  return { response, pieces: chunks.flatMap((chunk) => chunk.choices[0].delta.content || []) };
}

async function askWithAnthropic(request) {
  const client = new Anthropic({ baseURL: gateway.url, apiKey: KEY, maxRetries: 0 });
  const { data, response } = await client.messages.create(request).withResponse();
  const events = await Array.fromAsync(data);
  return { response, pieces: events.flatMap((event) => event.delta?.text ?? []) };
}

test.each([
  { client: "openai", ask: askWithOpenAi, country: "France", capital: "Paris" },
  { client: "@anthropic-ai/sdk", ask: askWithAnthropic, country: "Italy", capital: "Rome" },
])(
  "$client streams a real answer, and the ledger has the server's own count",
  async ({ ask, country, capital }) => {
    const messages = [{ role: "user", content: `What is the capital of ${country}?` }];
    const before = await serverCounts();
    const { response, pieces } = await ask({ model: "smol", messages, max_tokens: 24, stream: true });
    expect(pieces.join("")).toContain(capital);
    expect(pieces.length).toBeGreaterThan(3);

    const row = await gateway.row(response);
    const after = await serverCounts();
    const input = after.input - before.input;
    const output = after.output - before.output;
    // What the server did not compute of the prompt, it had in its cache.
    const cacheRead = (await promptLength(messages)) - input;
    expect(row).toMatchObject({ servedBy: "local/smollm2", estimated: false, tokens: { input, cacheRead, output } });
    expect(Number(row.costUsd)).toBe((input + 2 * output) / 1e6);
  },
  ANSWER_LIMIT_MS,
);
