/** A workload. It names no base URL and knows of no gateway. It prints what each vendor's own SDK was answered. */
import Anthropic from "@anthropic-ai/sdk";
import {
  BedrockRuntimeClient,
  ConverseStreamCommand,
  InvokeModelWithResponseStreamCommand,
} from "@aws-sdk/client-bedrock-runtime";
import { GoogleGenAI } from "@google/genai";
import { OAuth2Client } from "google-auth-library";
import OpenAI, { AzureOpenAI } from "openai";

const messages = [{ role: "user" as const, content: "A private prompt" }];
const contents = "A private prompt";

async function joined<T>(stream: AsyncIterable<T> | undefined, textOf: (chunk: T) => string | null | undefined) {
  let text = "";
  for await (const chunk of stream ?? []) text += textOf(chunk) ?? "";
  return text;
}

const calls = {
  async openai() {
    const stream = await new OpenAI().responses.create({ model: "gpt-5", input: contents, stream: true });
    return joined(stream, (event) => (event.type === "response.output_text.delta" ? event.delta : ""));
  },
  anthropic: () =>
    new Anthropic().messages.stream({ model: "claude-sonnet-4-6", max_tokens: 500, messages }).finalText(),
  async gemini() {
    const stream = await new GoogleGenAI({}).models.generateContentStream({ model: "gemini-2.5-flash", contents });
    return joined(stream, (chunk) => chunk.text);
  },
  async vertex() {
    const authClient = new OAuth2Client({ credentials: { access_token: process.env.VERTEX_TOKEN, expiry_date: 4e12 } });
    const where = { project: "workload", location: "us-central1" };
    const google = new GoogleGenAI({ vertexai: true, ...where, googleAuthOptions: { authClient } });
    return (await google.models.generateContent({ model: "gemini-2.5-pro", contents })).text;
  },
  async azure() {
    const reply = await new AzureOpenAI().chat.completions.create({ model: "gpt-4o", messages });
    return reply.choices[0]?.message.content;
  },
  async bedrock() {
    const client = new BedrockRuntimeClient();
    const turn = { role: "user" as const, content: [{ text: contents }] };
    const { stream } = await client.send(
      new ConverseStreamCommand({ modelId: "amazon.nova-pro-v1:0", messages: [turn] }),
    );
    return joined(stream, (event) => event.contentBlockDelta?.delta?.text).finally(() => client.destroy());
  },
  async bedrockClaude() {
    const client = new BedrockRuntimeClient();
    const body = JSON.stringify({ anthropic_version: "bedrock-2023-05-31", max_tokens: 500, messages });
    const command = new InvokeModelWithResponseStreamCommand({
      modelId: "global.anthropic.claude-sonnet-4-6",
      body,
      contentType: "application/json",
    });
    const events = (await client.send(command)).body;
    return joined(events, ({ chunk }) => JSON.parse(new TextDecoder().decode(chunk?.bytes)).delta?.text).finally(() =>
      client.destroy(),
    );
  },
};

const answers: Record<string, unknown> = {};
for (const name of process.argv.slice(2))
  answers[name] = await calls[name]().catch((error) => `${error} (${error.cause})`);
console.log(JSON.stringify(answers));
