import { createAnthropic } from "@ai-sdk/anthropic";
import { openai } from "@ai-sdk/openai";
import { generateText, jsonSchema, stepCountIs, streamText } from "ai";
import { description, getWeather, model, name, prompt, schema, streams } from "./task.js";

const anthropic = createAnthropic({ baseURL: `${process.env.ANTHROPIC_BASE_URL}/v1` });
const result = await (streams ? streamText : generateText)({
  model: { openai, anthropic }[process.argv[4]](model),
  prompt,
  tools: { [name]: { description, inputSchema: jsonSchema(schema), execute: getWeather } },
  stopWhen: stepCountIs(2),
  onError: ({ error }) => {
    console.error(error);
    process.exitCode = 1;
  },
});
console.log(await result.text);
