import Anthropic from "@anthropic-ai/sdk";
import { afterAll, beforeAll, beforeEach, describe, expect, test } from "@jest/globals";
import OpenAI from "openai";
import { startSimulator } from "../../processor/src/simulator/index.ts";
import { KEY, startGateway } from "../support/gateway.ts";

let simulator;
let gateway;
beforeAll(async () => {
  simulator = await startSimulator({ keys: ["sk-provider"] });
  gateway = await startGateway({
    providers: {
      openai: { vendor: "openai", apiKey: "sk-provider", baseUrl: `${simulator.url}/v1` },
      anthropic: { vendor: "anthropic", apiKey: "sk-provider", baseUrl: simulator.url },
    },
    models: {
      chat: { targets: [{ provider: "openai", model: "gpt-5", dialect: "chat" }] },
      messages: { targets: [{ provider: "anthropic", model: "claude-sonnet-4-6" }] },
    },
  });
});
beforeEach(() => simulator.reset());
afterAll(async () => {
  await gateway?.stop();
  await simulator.close();
});

const PNG = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAAC0lEQVR4nGNgAAIAAAUAAXpeqz8AAAAASUVORK5CYII=";
const IMAGE_URL = { type: "image_url", image_url: { url: `data:image/png;base64,${PNG}` } };
const IMAGE_BLOCK = { type: "image", source: { type: "base64", media_type: "image/png", data: PNG } };
const QUESTION = { type: "text", text: "How is the weather in these places?" };
const schema = { type: "object", properties: { city: { type: "string" } }, required: ["city"] };

/** Runs a tool loop to its end. Returns what the model said in each turn, and why it stopped. */
async function openaiLoop(model, streams) {
  const { completions } = new OpenAI({ baseURL: `${gateway.url}/v1`, apiKey: KEY, maxRetries: 0 }).chat;
  const messages = [{ role: "user", content: [QUESTION, IMAGE_URL] }];
  const request = { model, messages, tools: [{ type: "function", function: { name: "weather", parameters: schema } }] };
  const turns = [];
  for (;;) {
    const reply = await (streams ? completions.stream(request).finalChatCompletion() : completions.create(request));
    const [{ message, finish_reason }] = reply.choices;
    turns.push([message.content ?? "", finish_reason]);
    if (finish_reason !== "tool_calls") return turns;
    messages.push(message);
    for (const call of message.tool_calls) {
      messages.push({
        role: "tool",
        tool_call_id: call.id,
        content: `sun in ${JSON.parse(call.function.arguments).city}`,
      });
    }
  }
}

async function anthropicLoop(model, streams) {
  const client = new Anthropic({ baseURL: gateway.url, apiKey: KEY, maxRetries: 0 });
  const messages = [{ role: "user", content: [QUESTION, IMAGE_BLOCK] }];
  const request = { model, messages, max_tokens: 1024, tools: [{ name: "weather", input_schema: schema }] };
  const turns = [];
  for (;;) {
    const { content, stop_reason } = await (streams
      ? client.messages.stream(request).finalMessage()
      : client.messages.create(request));
    turns.push([content.map((block) => block.text).join(""), stop_reason]);
    if (stop_reason !== "tool_use") return turns;
    const results = content
      .filter(({ type }) => type === "tool_use")
      .map(({ id, input }) => ({
        type: "tool_result",
        tool_use_id: id,
        content: [{ type: "text", text: `sun in ${input.city}` }, IMAGE_BLOCK],
      }));
    messages.push({ role: "assistant", content }, { role: "user", content: results });
  }
}

const weatherIn = (city) => ({ name: "weather", arguments: { city } });

describe.each([
  { client: "openai", loop: openaiLoop, calls: "tool_calls", ends: "stop", images: 1 },
  { client: "@anthropic-ai/sdk", loop: anthropicLoop, calls: "tool_use", ends: "end_turn", images: 4 },
])("$client", ({ loop, calls, ends, images }) => {
  test.each([
    { provider: "chat", streams: false, image: IMAGE_URL },
    { provider: "chat", streams: true, image: IMAGE_URL },
    { provider: "messages", streams: false, image: IMAGE_BLOCK },
    { provider: "messages", streams: true, image: IMAGE_BLOCK },
  ])(
    "finishes a tool loop with images against $provider (streamed: $streams)",
    async ({ provider, streams, image }) => {
      simulator.next(
        { reasoning: "One at a time.", text: "Let me look.", toolCalls: [weatherIn("Zürich")] },
        { toolCalls: [weatherIn("東京"), weatherIn("Oslo 🦊")] },
      );
      expect(await loop(provider, streams)).toEqual([
        ["Let me look.", calls],
        ["", calls],
        ["[Sluice simulator] The tool returned: sun in 東京, sun in Oslo 🦊", ends],
      ]);

      expect(simulator.requests).toMatchObject(Array(3).fill({ api: provider, stream: streams, state: "answered" }));
      const parts = simulator.requests[2].body.messages
        .flatMap(({ content }) => content ?? [])
        .flatMap((part) => part.content ?? part);
      expect(parts.filter(({ type }) => type === image.type)).toMatchObject(Array(images).fill(image));
    },
  );
});
