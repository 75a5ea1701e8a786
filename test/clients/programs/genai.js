import { GoogleGenAI } from "@google/genai";
import { description, getWeather, model, name, prompt, schema, streams } from "./task.js";

const tools = [{ functionDeclarations: [{ name, description, parametersJsonSchema: schema }] }];
const chat = new GoogleGenAI({}).chats.create({ model, config: { tools } });

async function ask(message) {
  const chunks = streams
    ? await Array.fromAsync(await chat.sendMessageStream({ message }))
    : [await chat.sendMessage({ message })];
  return chunks.flatMap((chunk) => chunk.candidates?.[0].content?.parts ?? []);
}

const { id, args } = (await ask(prompt)).find((part) => part.functionCall).functionCall;
const parts = await ask({ functionResponse: { id, name, response: { output: getWeather(args) } } });
console.log(parts.map((part) => (part.thought ? "" : part.text)).join(""));
