import Anthropic from "@anthropic-ai/sdk";
import { betaTool } from "@anthropic-ai/sdk/helpers/beta/json-schema";
import { description, getWeather, model, name, prompt, schema, streams } from "./task.js";

const answer = await new Anthropic().beta.messages.toolRunner({
  model,
  stream: streams,
  max_tokens: 1024,
  messages: [{ role: "user", content: prompt }],
  tools: [betaTool({ name, description, inputSchema: schema, run: getWeather })],
});
console.log(answer.content.at(-1).text);
