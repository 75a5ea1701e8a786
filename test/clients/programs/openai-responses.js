import OpenAI from "openai";
import { description, getWeather, model, name, prompt, schema, streams } from "./task.js";

const { responses } = new OpenAI();
const input = [{ role: "user", content: prompt }];
const tools = [{ type: "function", name, description, parameters: schema, strict: true }];
const request = { model, input, tools, store: false, include: ["reasoning.encrypted_content"] };
const ask = () => (streams ? responses.stream(request).finalResponse() : responses.create(request));

const { output } = await ask();
const call = output.find(({ type }) => type === "function_call");
input.push(...output, {
  type: "function_call_output",
  call_id: call.call_id,
  output: getWeather(JSON.parse(call.arguments)),
});
console.log((await ask()).output.at(-1).content[0].text);
