import { describe, expect, test } from "@jest/globals";
import { HELLO, translate } from "../../../test/support/translation.ts";
import { DIALECT_NAMES } from "../canonical/dialect-name.ts";
import { Json } from "../wire/json.ts";

const user = (content: unknown) => ({ role: "user", content });
const call = (id: string, name = "look", source = "{}") => ({
  id,
  type: "function",
  function: { name, arguments: source },
});
const calling = (...calls: object[]) => ({ role: "assistant", content: "", tool_calls: calls });
const result = (id: string, content = "ok") => ({ role: "tool", tool_call_id: id, content });
const tool = (details: object) => ({ type: "function", function: { name: "look", ...details } });
const PNG = { type: "image", source: { type: "base64", media_type: "image/png", data: "UE5H" } };
const MARK = { cache_control: { type: "ephemeral" } };
const OTHERS = DIALECT_NAMES.filter((dialect) => dialect !== "chat");

describe("what is legal in one dialect is made legal in another", () => {
  const loop = {
    messages: [
      user([
        { type: "text", text: "" },
        { type: "text", text: "hi" },
      ]),
      calling(call("c1"), call("c2", "see")),
      result("c2", "two"),
      result("c1", "one"),
    ],
  };

  test("Messages gets no blank text, and both results in one turn", () => {
    expect(translate("chat", "messages", loop).sent.messages).toEqual([
      user([{ type: "text", text: "hi" }]),
      {
        role: "assistant",
        content: [
          { type: "tool_use", id: "c1", name: "look", input: {} },
          { type: "tool_use", id: "c2", name: "see", input: {} },
        ],
      },
      user([
        { type: "tool_result", tool_use_id: "c1", content: [{ type: "text", text: "one" }] },
        { type: "tool_result", tool_use_id: "c2", content: [{ type: "text", text: "two" }] },
      ]),
    ]);
  });

  test("Converse gets the same, and tools for the calls in the history", () => {
    const { messages, toolConfig } = translate("chat", "converse", loop).sent;
    expect(messages.map(({ content }) => content.flatMap(Object.keys))).toEqual([
      ["text"],
      ["toolUse", "toolUse"],
      ["toolResult", "toolResult"],
    ]);
    expect(toolConfig.tools.map(({ toolSpec }) => toolSpec.name)).toEqual(["look", "see"]);
  });

  test("Gemini gets each result by name, in the order of the calls", () => {
    expect(translate("chat", "gemini", loop).sent.contents[2].parts).toEqual([
      { functionResponse: { name: "look", response: { output: "one" } } },
      { functionResponse: { name: "see", response: { output: "two" } } },
    ]);
  });

  test("an id that repeats is made unique, and stays paired", () => {
    const { messages } = translate("chat", "messages", {
      messages: [user("a"), calling(call("0")), result("0"), calling(call("0")), result("0")],
    }).sent;
    expect(messages.slice(1).map(({ content }) => content[0].id ?? content[0].tool_use_id)).toEqual([
      "0",
      "0",
      "0_repeat1",
      "0_repeat1",
    ]);
  });

  test.each([
    [{}, /^call_\w{24}$/],
    [{ toolIdLength: 9 }, /^[a-zA-Z\d]{9}$/],
  ])("a long id is shortened alike in call and result, on every turn, with quirks %j", (quirks, grammar) => {
    const ids = (...later: object[]) => {
      const { messages } = translate(
        "chat",
        "chat",
        { messages: [user("a"), calling(call("x".repeat(55))), result("x".repeat(55)), ...later] },
        { quirks },
      ).sent;
      return [messages[1].tool_calls[0].id, messages[2].tool_call_id];
    };
    const [id] = ids();
    expect([id, ...ids(user("b"))]).toEqual([expect.stringMatching(grammar), id, id]);
  });

  test("a call without a result is refused by name", () => {
    expect(() => translate("chat", "gemini", { messages: [user("a"), calling(call("c1"))] })).toThrow(
      "messages[1].tool_calls[0] is a tool call with no result",
    );
  });

  test("a tool's name is changed for the provider, and changed back", () => {
    const translation = translate("gemini", "messages", {
      ...HELLO.gemini,
      tools: [{ functionDeclarations: [{ name: "fs.read" }] }],
    });
    const { name } = translation.sent.tools[0];
    const { reply } = translation.whole({
      content: [{ type: "tool_use", id: "t", name, input: {} }],
      stop_reason: "tool_use",
    });
    expect([name, reply.candidates[0].content.parts[0].functionCall.name]).toEqual([
      expect.stringMatching(/^fs_read_\w{8}$/),
      "fs.read",
    ]);
  });

  test("Gemini's schema subset becomes JSON Schema, and a property named like a keyword stays", () => {
    const parameters = {
      type: "OBJECT",
      properties: { nullable: { type: "ARRAY", nullable: true, min_items: "1", items: { type: "STRING" } } },
    };
    const { tools } = translate("gemini", "chat", {
      ...HELLO.gemini,
      tools: { function_declarations: [{ name: "f", parameters }] },
    }).sent;
    expect(tools[0].function.parameters).toEqual({
      type: "object",
      properties: { nullable: { type: ["array", "null"], minItems: 1, items: { type: "string" } } },
    });
  });

  test("an output schema is fitted to what Claude enforces, or refused", () => {
    const ask = (schema: object) =>
      translate("chat", "messages", {
        ...HELLO.chat,
        response_format: { type: "json_schema", json_schema: { name: "n", schema } },
      });
    expect(
      ask({ type: "object", properties: { minimum: { oneOf: [{ type: "integer", minimum: 1 }] } } }).sent.output_config
        .format.schema,
    ).toEqual({
      type: "object",
      properties: { minimum: { anyOf: [{ type: "integer", description: "(minimum: 1)" }] } },
      additionalProperties: false,
    });
    expect(() => ask({ $ref: "#/$defs/a", $defs: { a: { items: { $ref: "#/$defs/a" } } } })).toThrow(
      "response_format has a schema with recursion",
    );
  });

  test("other clouds get only the beta flags that they know, and no field that needs another", () => {
    const body = { ...HELLO.messages, context_management: { edits: [] } };
    const headers = {
      "anthropic-beta": "known-flag, context-management-2025-06-27",
      "anthropic-version": "2026-10-21",
    };
    const hosted = {
      version: "bedrock-2023-05-31",
      betas: ["known-flag"],
      betasIn: "body",
      streamField: false,
    } as const;
    expect(translate("messages", "messages", body, { headers }).headers).toEqual(headers);
    expect(translate("messages", "messages", body, { headers, stream: true, quirks: { hosted } }).sent).toEqual({
      ...HELLO.messages,
      anthropic_version: "bedrock-2023-05-31",
      anthropic_beta: ["known-flag"],
    });
  });
});

describe("nothing is lost silently", () => {
  const withImage = {
    max_tokens: 9,
    messages: [
      user("look"),
      { role: "assistant", content: ["a", "b"].map((id) => ({ type: "tool_use", id, name: "look", input: {} })) },
      user([
        { type: "tool_result", tool_use_id: "a", content: [{ type: "text", text: "seen" }, PNG] },
        { type: "tool_result", tool_use_id: "b", content: "no", is_error: true },
      ]),
    ],
  };

  test("a result's image stays an image, and its error an error", () => {
    expect(translate("messages", "chat", withImage).sent.messages.slice(2)).toEqual([
      result("a", "seen"),
      result("b", "Error: the tool failed.\n\nno"),
      user([{ type: "image_url", image_url: { url: "data:image/png;base64,UE5H" } }]),
    ]);
    expect(translate("messages", "gemini", withImage).sent.contents[2].parts.slice(1)).toEqual([
      { functionResponse: { name: "look", response: { error: "no" } } },
      { inlineData: { mimeType: "image/png", data: "UE5H" } },
    ]);
  });

  test("each cache mark becomes a cache point", () => {
    const { sent } = translate("messages", "converse", {
      max_tokens: 9,
      tools: [{ name: "look", input_schema: { type: "object" }, ...MARK }],
      system: [{ type: "text", text: "s", cache_control: { type: "ephemeral", ttl: "1h" } }],
      messages: [user([{ type: "text", text: "u", ...MARK }])],
    });
    expect([sent.toolConfig.tools[1], sent.system[1], sent.messages[0].content[1]]).toEqual([
      { cachePoint: { type: "default" } },
      { cachePoint: { type: "default", ttl: "1h" } },
      { cachePoint: { type: "default" } },
    ]);
  });

  test.each(OTHERS)("%s gets schemas and arguments as they were written, and a temperature of 0", (provider) => {
    const schema = '{"type":"object","properties":{"zeta":{},"10":{},"alpha":{"properties":{}},"2":{}},"required":[]}';
    const messages = JSON.stringify([user("a"), calling(call("c", "look", '{"order":9007199254740993}')), result("c")]);
    const body = `{"model":"m","temperature":0,"messages":${messages},"tools":[{"type":"function","function":{"name":"look","parameters":${schema}}}]}`;
    const { text } = translate("chat", provider, body);
    for (const piece of [schema, ":9007199254740993}", '"temperature":0']) expect(text).toContain(piece);
  });

  test.each(OTHERS)("a field that %s lacks is refused by name, or dropped and reported", (provider) => {
    const body = { ...HELLO.chat, n: 1, logit_bias: { 5: 1 }, tomorrow: true };
    expect(() => translate("chat", provider, body)).toThrow(/^tomorrow has no equivalent/);
    expect(translate("chat", provider, body, { unsupported: "drop" }).dropped).toEqual(["tomorrow", "logit_bias"]);
  });

  test("the same dialect keeps every byte but the model and our own block", () => {
    const body =
      '{ "model": "alias", "x-gateway": {"tenant":"t"},\n "tomorrow": 1.50, "messages": [{"role":"user","content":"\\u00e9","new":[]}] }';
    expect(translate("chat", "chat", body).text).toBe(
      '{ "model": "model",\n "tomorrow": 1.50, "messages": [{"role":"user","content":"\\u00e9","new":[]}] }',
    );
  });

  test.each(["messages", "gemini"] as const)(
    "what the model lacks is named in the caller's words on the way to %s",
    (provider) => {
      const body = { max_tokens: 9, top_k: 3, thinking: { type: "adaptive" }, messages: [user([PNG])] };
      const capabilities = { features: { images: false, reasoning: false }, parameters: { top_k: false } };
      expect(() => translate("messages", provider, body, { capabilities })).toThrow(
        "messages[0].content[0] needs support for images",
      );
      const { dropped, text } = translate("messages", provider, body, { capabilities, unsupported: "drop" });
      expect(dropped).toEqual(["messages[0].content[0]", "thinking", "top_k"]);
      expect([text.includes("[image omitted]"), /UE5H|think|top_?k/i.test(text)]).toEqual([true, false]);
    },
  );
});

describe("Codex", () => {
  const edit = { type: "custom", name: "edit", format: { type: "grammar", syntax: "lark", definition: "start: /.+/" } };
  const tools = {
    type: "additional_tools",
    role: "developer",
    tools: [{ type: "namespace", name: "files", tools: [edit] }],
  };

  test("has its custom, namespaced tool offered as a function, and called as itself", () => {
    const translation = translate("responses", "chat", { input: [tools, user("go")], tools: [{ type: "web_search" }] });
    expect(translation.dropped).toEqual(["tools[].web_search"]);
    expect(translation.sent.tools).toMatchObject([
      tool({
        name: "files__edit",
        description: expect.stringContaining("start: /.+/"),
        parameters: { required: ["input"] },
      }),
    ]);
    const [item] = translation.whole({
      choices: [{ message: calling(call("c", "files__edit", '{"input":"a\\nb"}')), finish_reason: "tool_calls" }],
    }).reply.output;
    expect(item).toMatchObject({
      type: "custom_tool_call",
      name: "edit",
      namespace: "files",
      input: "a\nb",
      call_id: "c",
    });
    const next = translate("responses", "chat", {
      input: [tools, user("go"), item, { type: "custom_tool_call_output", call_id: "c", output: "ok" }],
    });
    expect(next.sent.messages.slice(1)).toEqual([
      { ...calling(call("c", "files__edit", '{"input":"a\\nb"}')), content: null },
      result("c"),
    ]);
  });

  test("is refused a search that is the only tool", () => {
    expect(() => translate("responses", "chat", { input: "go", tools: [{ type: "web_search" }] })).toThrow(
      "tools[0] is a tool that only",
    );
  });
});

test.each(["responses", "chat"] as const)(
  "a reference to an item of ours goes to %s only as the remark before a call",
  (provider) => {
    const [{ id }] = translate("responses", "chat").whole({ choices: [{ message: { content: "Hm" } }] }).reply.output;
    const ask = (...later: object[]) =>
      translate("responses", provider, { input: [user("a"), { type: "item_reference", id }, ...later] });
    const loop = ask(
      { type: "function_call", call_id: "c", name: "f", arguments: "{}" },
      { type: "function_call_output", call_id: "c", output: "" },
    );
    expect([loop.dropped, loop.text.includes(id)]).toEqual([["input[].item_reference"], false]);
    expect(() => ask(user("b"))).toThrow("input[1] names state");
  },
);

describe("thinking", () => {
  const adaptive = {
    ...HELLO.messages,
    max_tokens: 128_000,
    thinking: { type: "adaptive" },
    output_config: { effort: "high" },
  };
  const model = (thinking, maxOutputTokens = 64_000) => ({ capabilities: { features: {}, thinking, maxOutputTokens } });

  test.each([
    ["chat", model(undefined), { reasoning_effort: "high", max_completion_tokens: 64_000 }],
    [
      "responses",
      model(undefined),
      { reasoning: { effort: "high", summary: "auto" }, include: ["reasoning.encrypted_content"] },
    ],
    [
      "gemini",
      model("budget"),
      { generationConfig: { thinkingConfig: { thinkingBudget: 16_384, includeThoughts: true } } },
    ],
    [
      "gemini",
      model("effort"),
      { generationConfig: { thinkingConfig: { thinkingLevel: "HIGH" }, maxOutputTokens: 64_000 } },
    ],
    [
      "converse",
      { quirks: { claude: true } },
      { additionalModelRequestFields: { thinking: { type: "adaptive" }, output_config: { effort: "high" } } },
    ],
    ["messages", model("budget", 8000), { thinking: { type: "enabled", budget_tokens: 4000 }, max_tokens: 8000 }],
  ] as const)("reaches %s with %j in its own form", (provider, settings, want) => {
    expect(translate("messages", provider, adaptive, settings).sent).toMatchObject(want);
  });

  test("gives way to a forced tool, which Claude refuses beside a budget", () => {
    const { sent, dropped } = translate("chat", "messages", {
      ...HELLO.chat,
      reasoning_effort: "low",
      tools: [tool({})],
      tool_choice: "required",
    });
    expect([sent.thinking, sent.tool_choice, dropped]).toEqual([undefined, { type: "any" }, ["reasoning_effort"]]);
  });
});

describe("the gateway's own edits", () => {
  const extra = (fields: object) => ({ extra: Json.parse(Buffer.from(JSON.stringify(fields))) });

  test.each([
    ["chat", { MAX_TOKENS: 9 }],
    ["messages", { model: "dear" }],
    ["responses", { input: [] }],
    ["gemini", { generation_config: { max_output_tokens: 9 } }],
    ["converse", { inferenceConfig: { maxTokens: 9 } }],
  ] as const)("extra fields for %s cannot be %j", (provider, fields) => {
    expect(() => translate("chat", provider, undefined, extra(fields))).toThrow("is not allowed");
  });

  test("extra fields join the cap, and do not replace it", () => {
    const { sent } = translate("chat", "gemini", undefined, {
      ...extra({ generationConfig: { topK: 3 }, labels: {} }),
      maxOutputTokens: 50,
    });
    expect([sent.generationConfig, sent.labels]).toEqual([{ topK: 3, maxOutputTokens: 50 }, {}]);
  });

  test.each(DIALECT_NAMES)("a lower cap and a continuation reach %s", (dialect) => {
    const { text, maxOutputTokens } = translate(dialect, dialect, undefined, {
      maxOutputTokens: 77,
      continueFrom: "So far",
    });
    expect([maxOutputTokens, text]).toEqual([77, expect.stringMatching(/Hello.*So far.*cut off/)]);
    expect(text).toMatch(/tokens":77/i);
  });

  test("a prefill cannot end in a space, so the answer's first one is taken out", () => {
    const translation = translate("chat", "messages", undefined, { continueFrom: "One ", quirks: { prefill: true } });
    const { reply } = translation.whole({ content: [{ type: "text", text: " two" }], stop_reason: "end_turn" });
    expect([translation.sent.messages.at(-1), reply.choices[0].message.content]).toEqual([
      { role: "assistant", content: "One" },
      "two",
    ]);
  });

  test("several choices are refused where the answer is to be edited", () => {
    expect(() => translate("chat", "chat", { ...HELLO.chat, n: 2 }, { rewriteAnswer: true })).toThrow("n must be 1");
  });

  test("no thread is made, and the call that continues one is told to start again", () => {
    expect(
      translate("messages", "messages", { ...HELLO.messages, thread: { type: "create" } }).sent.thread,
    ).toBeUndefined();
    expect(() => translate("messages", "messages", { ...HELLO.messages, thread: { type: "continue" } })).toThrow(
      "keeps no threads",
    );
  });
});
