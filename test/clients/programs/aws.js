import { BedrockRuntimeClient, ConverseCommand, ConverseStreamCommand } from "@aws-sdk/client-bedrock-runtime";
import { description, getWeather, model, name, prompt, schema, streams } from "./task.js";

const client = new BedrockRuntimeClient();
const messages = [{ role: "user", content: [{ text: prompt }] }];
const request = {
  modelId: model,
  messages,
  toolConfig: { tools: [{ toolSpec: { name, description, inputSchema: { json: schema } } }] },
};

async function ask() {
  if (!streams) return (await client.send(new ConverseCommand(request))).output.message.content;
  const blocks = [];
  for await (const event of (await client.send(new ConverseStreamCommand(request))).stream) {
    const { contentBlockIndex, start, delta } = event.contentBlockStart ?? event.contentBlockDelta ?? {};
    if (start) blocks[contentBlockIndex] = { start, deltas: [] };
    if (delta) (blocks[contentBlockIndex] ??= { deltas: [] }).deltas.push(delta);
  }
  return blocks.map(fold);
}

function fold({ start, deltas }) {
  const joined = (pick) => deltas.map(pick).join("");
  if (start) return { toolUse: { ...start.toolUse, input: JSON.parse(joined((delta) => delta.toolUse.input)) } };
  if (!deltas[0].reasoningContent) return { text: joined((delta) => delta.text) };
  const text = joined((delta) => delta.reasoningContent.text);
  const signature = joined((delta) => delta.reasoningContent.signature) || undefined;
  return { reasoningContent: { reasoningText: { text, signature } } };
}

const content = await ask();
const { toolUseId, input } = content.find((block) => block.toolUse).toolUse;
const toolResult = { toolUseId, content: [{ text: getWeather(input) }] };
messages.push({ role: "assistant", content }, { role: "user", content: [{ toolResult }] });
console.log((await ask()).at(-1).text);
client.destroy();
