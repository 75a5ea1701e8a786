/** The same call as an app would make it. What the person typed is quoted for each language. */
export interface Example {
  readonly url: string;
  readonly model: string;
  readonly messages: readonly { readonly role: string; readonly content: string }[];
  readonly temperature?: number;
  readonly maxOutputTokens?: number;
}

function bodyOf({ model, messages, temperature, maxOutputTokens }: Example): object {
  return { model, messages, temperature, max_completion_tokens: maxOutputTokens, stream: true };
}

const quoted = (text: string): string => `'${text.replaceAll("'", `'\\''`)}'`;

export const SNIPPETS = {
  curl: (example) =>
    [
      `curl -N ${quoted(`${example.url}/v1/chat/completions`)}`,
      `-H "authorization: Bearer $SLUICE_KEY"`,
      `-H 'content-type: application/json'`,
      `-d ${quoted(JSON.stringify(bodyOf(example), null, 2))}`,
    ].join(" \\\n  "),

  Python(example) {
    // JSON's strings, numbers, lists and objects are also Python's.
    const fields = Object.entries(bodyOf(example)).filter(([, value]) => value !== undefined);
    const literal = (value: unknown): string =>
      value === true ? "True" : JSON.stringify(value, null, 4).replaceAll("\n", "\n    ");
    return `import os
from openai import OpenAI

client = OpenAI(base_url=${JSON.stringify(`${example.url}/v1`)}, api_key=os.environ["SLUICE_KEY"])
stream = client.chat.completions.create(
${fields.map(([name, value]) => `    ${name}=${literal(value)},`).join("\n")}
)
for chunk in stream:
    if chunk.choices:
        print(chunk.choices[0].delta.content or "", end="")`;
  },

  TypeScript: (example) => `import OpenAI from "openai";

const client = new OpenAI({ baseURL: ${JSON.stringify(`${example.url}/v1`)}, apiKey: process.env.SLUICE_KEY });
const stream = await client.chat.completions.create(${JSON.stringify(bodyOf(example), null, 2)});
for await (const chunk of stream) process.stdout.write(chunk.choices[0]?.delta.content ?? "");`,
} satisfies Record<string, (example: Example) => string>;
