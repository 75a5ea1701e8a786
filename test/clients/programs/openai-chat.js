import OpenAI from "openai";
import { description, getWeather, model, name, prompt, schema, streams } from "./task.js";

const runner = new OpenAI().chat.completions.runTools({
  model,
  stream: streams,
  messages: [{ role: "user", content: prompt }],
  tools: [
    { type: "function", function: { name, description, parameters: schema, parse: JSON.parse, function: getWeather } },
  ],
});
console.log(await runner.finalContent());
