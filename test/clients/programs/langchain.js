import { ChatAnthropic } from "@langchain/anthropic";
import { tool } from "@langchain/core/tools";
import { ChatOpenAI } from "@langchain/openai";
import { description, getWeather, model, name, prompt, schema, streams } from "./task.js";

const Chat = { openai: ChatOpenAI, anthropic: ChatAnthropic }[process.argv[4]];
const weather = tool(getWeather, { name, description, schema });
const chat = new Chat({ model, maxRetries: 0 }).bindTools([weather]);

async function ask(messages) {
  if (!streams) return chat.invoke(messages);
  return (await Array.fromAsync(await chat.stream(messages))).reduce((whole, chunk) => whole.concat(chunk));
}

const question = { role: "user", content: prompt };
const call = await ask([question]);
const answer = await ask([question, call, await weather.invoke(call.tool_calls[0])]);
console.log(answer.text);
