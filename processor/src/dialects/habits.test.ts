import { describe, expect, test } from "@jest/globals";
import { HELLO, sse, translate } from "../../../test/support/translation.ts";
import { fold } from "../canonical/answer.ts";

const chunk = (delta: object, finish_reason?: string, index = 0) => ({ choices: [{ index, delta, finish_reason }] });
const streamed = (client, provider, ...payloads: (object | string)[]) =>
  translate(client, provider, undefined, { stream: true }).stream([sse(...payloads)]);
const usageOf = ({ events }) => fold(events).usage;
const user = (content: unknown) => ({ role: "user", content });
const assistant = (...content: object[]) => ({ role: "assistant", content });

describe("a Chat server's tool calls", () => {
  const piece = (name?: string, source?: string, id?: string) => ({
    index: 0,
    id,
    function: { name, arguments: source },
  });

  test.each([
    ["named after their id", [piece(undefined, "", "a"), piece("f"), piece(undefined, '{"a":1}')], ['f{"a":1}']],
    ["named after their arguments begin", [piece("", '{"a"'), piece("f", ":1}", "a")], ['f{"a":1}']],
    ["with one index and no id", [piece("f", '{"a":1}', ""), piece("g", '{"b":2}', "")], ['f{"a":1}', 'g{"b":2}']],
    ["of one tool, with one index and no id", [piece("f", '{"a":1}'), piece("f", '{"a":2}')], ['f{"a":1}', 'f{"a":2}']],
    ["with the name in every piece", [piece("f", '{"a"', "a"), piece("f", ":1}"), piece("f", "")], ['f{"a":1}']],
  ])("are told apart when %s", (_, pieces, expected) => {
    const chunks = pieces.map((each) => chunk({ tool_calls: [each] }));
    const { events } = streamed("messages", "chat", ...chunks, chunk({}, "tool_calls"), "[DONE]");
    expect(fold(events).blocks.map(({ name, text }) => name + text)).toEqual(expected);
  });
});

describe("token counts", () => {
  const completion = (usage: object) => ({ choices: [{ message: { content: "Hi" }, finish_reason: "stop" }], usage });

  test("of only zeros are no report", () => {
    expect(usageOf(translate("chat", "chat").whole(completion({ prompt_tokens: 0 })))).toBeUndefined();
  });

  test("are not replaced by an empty report, which the client is not shown", () => {
    const last = { ...chunk({ content: "Hi" }, "stop"), usage: { prompt_tokens: 9, completion_tokens: 3 } };
    const answer = streamed("chat", "chat", last, { choices: [], usage: {} }, "[DONE]");
    expect(usageOf(answer)).toMatchObject({ input: 9, output: 3 });
    expect(answer.data).toEqual([last, "[DONE]"]);
  });

  test.each([
    [
      { input_tokens: 0, cache_read_input_tokens: 0 },
      { input: 7, cacheRead: 5 },
    ],
    [
      { input_tokens: 0, cache_read_input_tokens: 12 },
      { input: 0, cacheRead: 12 },
    ],
  ])("at the end of a Messages stream, %j, come to %j", (closing, expected) => {
    const answer = streamed(
      "messages",
      "messages",
      { type: "message_start", message: { usage: { input_tokens: 7, cache_read_input_tokens: 5 } } },
      { type: "message_delta", delta: { stop_reason: "end_turn" }, usage: { ...closing, output_tokens: 30 } },
      { type: "message_stop" },
    );
    expect(usageOf(answer)).toMatchObject({ ...expected, output: 30 });
  });

  test.each([
    { prompt_tokens_details: { cached_tokens: 50, cache_creation_input_tokens: 1000 } },
    { cache_read_input_tokens: 50, cache_creation_input_tokens: 1000 },
  ])("in Anthropic's words on Chat keep their classes: %j", (classes) => {
    const answer = translate("chat", "chat").whole(completion({ prompt_tokens: 1100, ...classes }));
    expect(usageOf(answer)).toMatchObject({ input: 50, cacheRead: 50, cacheWrite: 1000 });
  });
});

describe("a stream", () => {
  const candidate = (_delta: object, finishReason?: string, index = 0) => ({
    candidates: [{ index, content: { parts: [{ text: "Hi" }] }, finishReason: finishReason?.toUpperCase() }],
  });

  test.each([
    ["chat", chunk],
    ["gemini", candidate],
  ])("from %s is whole only when every choice has finished", (dialect, frame) => {
    const ending = (reason?: string) =>
      streamed(dialect, dialect, frame({ content: "Hi" }, "stop"), frame({ content: "Hi" }, reason, 1)).events.at(-1);
    expect([ending("stop").type, ending().type]).toEqual(["finish", "failure"]);
  });

  test.each(["chat", "messages"])("to %s survives a ping in words and a reason in capitals", (client) => {
    const wire = ["event: ping\ndata: ping\n\n", sse(chunk({ content: "Hi" }, "STOP"), "[DONE]")];
    const { events, text } = translate(client, "chat", undefined, { stream: true }).stream(wire);
    expect(events.at(-1)).toMatchObject({ type: "finish", reason: "end" });
    expect(text).not.toContain("ping");
  });

  test("that is a whole reply instead is named as one", () => {
    const { events } = translate("chat", "chat", undefined, { stream: true }).stream(['{"choices":[]}']);
    expect(events.at(-1).failure.message).toContain("one JSON document, where a stream was asked for");
  });
});

describe("what one provider lets pass is mended for another", () => {
  test("an image under the wrong label", () => {
    const messages = [user([{ type: "image_url", image_url: { url: "data:image/jpeg;base64,iVBORw0KGgoAAAAN" } }])];
    expect(translate("chat", "messages", { messages }).sent.messages[0].content[0].source.media_type).toBe("image/png");
    expect(translate("chat", "converse", { messages }).sent.messages[0].content[0].image.format).toBe("png");
  });

  test.each([
    ["responses", { temperature: 0, reasoning: { effort: null } }],
    ["gemini", { generationConfig: { temperature: 0, thinkingConfig: { includeThoughts: false } } }],
  ])("reasoning settings on %s that ask for nothing", (client, settings) => {
    const { sent } = translate(client, "messages", { ...HELLO[client], ...settings });
    expect([sent.thinking, sent.temperature]).toEqual([undefined, 0]);
  });

  test("Google's references and enums of numbers", () => {
    const defs = { Floor: { type: "INTEGER", enum: ["1", "-2"] }, Name: { type: "STRING", enum: ["1"] } };
    const parameters = { type: "OBJECT", properties: { ref: { ref: "#/defs/Floor" } }, defs };
    const tools = [{ functionDeclarations: [{ name: "f", parameters }] }];
    expect(translate("gemini", "messages", { ...HELLO.gemini, tools }).sent.tools[0].input_schema).toEqual({
      type: "object",
      properties: { ref: { $ref: "#/$defs/Floor" } },
      $defs: { Floor: { type: "integer", enum: [1, -2] }, Name: { type: "string", enum: ["1"] } },
    });
  });

  test("half a character", () => {
    const { messages } = translate("chat", "messages", { messages: [user("🙂🙂".slice(0, 3))] }).sent;
    expect(messages[0].content[0].text).toBe("🙂\ufffd");
  });

  test("a tool that lists no properties", () => {
    const body = { ...HELLO.messages, tools: [{ name: "f", input_schema: { type: "object" } }] };
    const expected = { type: "object", properties: {} };
    expect(translate("messages", "chat", body).sent.tools[0].function.parameters).toEqual(expected);
    expect(translate("messages", "responses", body).sent.tools[0].parameters).toEqual(expected);
  });

  test("a cache mark inside a tool's result", () => {
    const content = [{ type: "text", text: "ok", cache_control: { type: "ephemeral" } }];
    const messages = [
      user("Hi"),
      assistant({ type: "tool_use", id: "a", name: "f", input: {} }),
      user([{ type: "tool_result", tool_use_id: "a", content }]),
    ];
    const { sent } = translate("messages", "converse", { max_tokens: 9, messages });
    expect(sent.messages[2].content.flatMap(Object.keys)).toEqual(["toolResult", "cachePoint"]);
  });
});

describe("history from another model is made legal in the client's own dialect", () => {
  test.each([
    [
      "messages",
      { type: "text", text: "\n\n" },
      (id) => ({ type: "tool_use", id, name: "f", input: {} }),
      (id) => ({ type: "tool_result", tool_use_id: id }),
    ],
    [
      "converse",
      { text: "\n\n" },
      (id) => ({ toolUse: { toolUseId: id, name: "f", input: {} } }),
      (id) => ({ toolResult: { toolUseId: id, content: [] } }),
    ],
  ])("%s gets no blank text and no id twice", (dialect, blank, call, result) => {
    const turn = (id: string, ...before: object[]) => [assistant(...before, call(id)), user([result(id)])];
    const messages = [...turn("call_0", blank), ...turn("call_0", blank)];
    const { sent } = translate(dialect, dialect, { ...HELLO[dialect], messages });
    expect(sent.messages).toEqual([...turn("call_0"), ...turn("call_0_repeat1")]);
  });

  test("a strict Chat server gets no field of another's answer", () => {
    const answer = { role: "assistant", content: "Hi" };
    const messages = [{ ...answer, reasoning_content: "Hm", refusal: null, annotations: [] }, user("And?")];
    const quirks = { notEchoed: ["reasoning_content", "refusal", "annotations"] };
    const { sent, dropped } = translate("chat", "chat", { messages }, { quirks });
    expect([sent.messages[0], dropped]).toEqual([answer, ["messages[].reasoning_content"]]);
  });
});
