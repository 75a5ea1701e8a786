import { describe, expect, test } from "@jest/globals";
import { dataOf, HELLO, readBack, requestIn, sse, translate, written } from "../../../test/support/translation.ts";
import { textOf } from "../canonical/answer.ts";
import { DIALECT_NAMES } from "../canonical/dialect-name.ts";
import { isOutput, type StreamEvent } from "../canonical/events.ts";
import { failure } from "../canonical/failure.ts";
import { EVENT_STREAM_TYPE, eventFrames } from "../wire/event-stream.ts";
import { streamWriter } from "./index.ts";

const streaming = (client, provider, body?: object, more = {}) =>
  translate(client, provider, body, { stream: true, ...more });
const chunk = (delta: object, finish_reason?: string) => ({ choices: [{ index: 0, delta, finish_reason }] });
const piece = (index: number, source: string, name?: string) =>
  chunk({ tool_calls: [{ index, id: name, function: { name, arguments: source } }] });
const block = (index: number, content_block: object, ...deltas: object[]) => [
  { type: "content_block_start", index, content_block },
  ...deltas.map((delta) => ({ type: "content_block_delta", index, delta })),
  { type: "content_block_stop", index },
];
const claude = (blocks: object[], stop_reason: string, usage = {}) => [
  { type: "message_start", message: { id: "msg_1", usage: { output_tokens: 2, ...usage } } },
  ...blocks,
  { type: "message_delta", delta: { stop_reason }, usage: { output_tokens: 30 } },
  { type: "message_stop" },
];
const saying = (index: number, text: string) => block(index, { type: "text", text: "" }, { type: "text_delta", text });
const parts = (content: object[], finishReason?: string) => ({
  candidates: [{ content: { parts: content }, finishReason }],
});
const THOUGHT_THEN_TEXT = sse(
  chunk({ role: "assistant", content: "" }),
  chunk({ reasoning: "Hm" }),
  chunk({ content: "Hi" }),
);

describe("a client's stream", () => {
  test("numbers Chat's calls from zero", () => {
    const tools = [1, 2].flatMap((index) => block(index, { type: "tool_use", id: `t${index}`, name: "f", input: {} }));
    const { data } = streaming("chat", "messages").stream([sse(...claude([...saying(0, "Hi"), ...tools], "tool_use"))]);
    expect(
      data
        .flatMap((each) => each.choices?.[0].delta.tool_calls ?? [])
        .map((call) => [call.index, call.function.arguments]),
    ).toEqual([
      [0, ""],
      [0, "{}"],
      [1, ""],
      [1, "{}"],
    ]);
  });

  test("puts interleaved calls in single file for Messages", () => {
    const calls = sse(
      piece(0, '{"a"', "f"),
      piece(1, '{"b"', "g"),
      piece(0, ":1}"),
      piece(1, ":2}"),
      chunk({}, "tool_calls"),
      "[DONE]",
    );
    const { data } = streaming("messages", "chat").stream([THOUGHT_THEN_TEXT, calls]);
    const story = data
      .slice(1, -2)
      .map(
        (each) => `${each.index} ${each.content_block?.type ?? each.delta?.partial_json ?? each.delta?.type ?? "stop"}`,
      );
    expect(story.join(", ")).toBe(
      '0 thinking, 0 thinking_delta, 0 signature_delta, 0 stop, 1 text, 1 text_delta, 1 stop, 2 tool_use, 2 {"a", 2 :1}, 2 stop, 3 tool_use, 3 {"b", 3 :2}, 3 stop',
    );
  });

  test("opens each Responses item before its deltas, and ends with what it streamed", () => {
    const { data } = streaming("responses", "chat").stream([THOUGHT_THEN_TEXT, sse("[DONE]")]);
    expect(data.map((each) => each.type.replace("response.", "")).join(" ")).toBe(
      "created in_progress output_item.added reasoning_summary_part.added reasoning_summary_text.delta reasoning_summary_text.done " +
        "reasoning_summary_part.done output_item.done output_item.added content_part.added output_text.delta output_text.done " +
        "content_part.done output_item.done completed",
    );
    expect(data.map((each) => each.sequence_number)).toEqual([...data.keys()]);
    const items = data.filter((each) => each.type === "response.output_item.done").map((each) => each.item);
    expect(data.at(-1).response.output).toEqual(items);
    for (const each of data.filter(({ item_id }) => item_id)) expect(each.item_id).toBe(items[each.output_index].id);
  });

  test("says once that Gemini called a tool, and keeps every digit of its arguments", () => {
    const call =
      '{"candidates":[{"content":{"parts":[{"functionCall":{"name":"f","args":{"order":9007199254740993}}}]}}]}';
    const { data, text } = streaming("chat", "gemini").stream([sse(call, parts([], "STOP"))]);
    expect(data.flatMap((each) => each.choices?.[0].finish_reason ?? [])).toEqual(["tool_calls"]);
    expect(text).toContain("9007199254740993");
  });

  test.each([
    [
      "chat",
      sse(
        chunk({ content: "Hi" }, "stop"),
        { choices: [], usage: { prompt_tokens: 3, completion_tokens: 30 } },
        "[DONE]",
      ),
    ],
    ["messages", sse(...claude(saying(0, "Hi"), "end_turn"))],
  ])("has a usage chunk from %s only if Chat asked for one", (provider, wire) => {
    const run = (more: object) => streaming("chat", provider, { ...HELLO.chat, ...more }).stream([wire]);
    const usageAt = ({ data }) =>
      data.flatMap((each, index) => (each.choices?.length === 0 ? [index - data.length] : []));
    expect([usageAt(run({})), usageAt(run({ stream_options: { include_usage: true } }))]).toEqual([[], [-2]]);
    expect(run({}).events.findLast((event) => event.type === "usage")).toMatchObject({
      usage: { output: 30 },
      final: true,
    });
  });

  test("is one JSON array for a Gemini client that did not ask for events", () => {
    const request = requestIn("gemini", undefined, { stream: true });
    const writer = streamWriter({ ...request, head: { ...request.head, path: "/v1/models/m:streamGenerateContent" } });
    const bytes = [
      writer.keepAlive(),
      writer.write([
        {
          events: [
            { type: "text", block: 0, text: "Hi" },
            { type: "finish", reason: "end" },
          ],
        },
      ]),
    ];
    expect(JSON.parse(bytes.join("")).map((each) => each.candidates[0].content.parts[0].text)).toEqual(["Hi", ""]);
  });

  test.each(DIALECT_NAMES)("in %s is unharmed by keep-alives, and silent after its end", (dialect) => {
    const writer = streamWriter(requestIn(dialect, undefined, { stream: true }));
    const events: StreamEvent[] = [
      { type: "text", block: 0, text: "a" },
      { type: "text", block: 0, text: "b" },
      { type: "finish", reason: "end" },
    ];
    const bytes = events.flatMap((event) => [writer.keepAlive(), writer.write([{ events: [event] }])]);
    expect(bytes.every((each) => each.length > 0)).toBe(true);
    expect(readBack(dialect, bytes, true)).toMatchObject({ blocks: [{ text: "ab" }], stop: { reason: "end" } });
    expect([writer.keepAlive().length, writer.fail(failure("cut", "Late")).length]).toEqual([0, 0]);
  });

  test("is plain events for a Messages client when Bedrock wraps them", () => {
    const events = claude(saying(0, "Hi"), "end_turn");
    const wrapped = events.map((each) =>
      eventFrames("event", "chunk")(JSON.stringify({ bytes: btoa(JSON.stringify(each)) })),
    );
    const { text } = streaming("messages", "messages").stream(wrapped, { "content-type": EVENT_STREAM_TYPE });
    expect(text).toBe(events.map((each) => `event: ${each.type}\n${sse(each)}`).join(""));
  });
});

describe("token classes", () => {
  test("Claude's cached input is inside Chat's prompt, and its output is a running total", () => {
    const usage = {
      input_tokens: 100,
      cache_read_input_tokens: 5000,
      cache_creation_input_tokens: 1000,
      cache_creation: { ephemeral_1h_input_tokens: 600 },
    };
    const { data, events } = streaming("chat", "messages", {
      ...HELLO.chat,
      stream_options: { include_usage: true },
    }).stream([sse(...claude([], "end_turn", usage))]);
    expect(data.at(-2).usage).toMatchObject({
      prompt_tokens: 6100,
      completion_tokens: 30,
      prompt_tokens_details: { cached_tokens: 5000 },
    });
    expect(events.at(-2).usage).toMatchObject({
      input: 100,
      cacheRead: 5000,
      cacheWrite: 400,
      cacheWriteHour: 600,
      output: 30,
    });
  });

  test("Gemini's thoughts are inside Chat's completion", () => {
    const usageMetadata = { promptTokenCount: 10, candidatesTokenCount: 20, thoughtsTokenCount: 300 };
    const { usage } = translate("chat", "gemini").whole({ ...parts([{ text: "Hi" }], "STOP"), usageMetadata }).reply;
    expect(usage).toMatchObject({ completion_tokens: 320, completion_tokens_details: { reasoning_tokens: 300 } });
  });
});

describe("a 200 that is no success", () => {
  const HALF: StreamEvent[] = [
    { type: "start" },
    { type: "text", block: 0, text: "a" },
    { type: "text", block: 0, text: "b" },
  ];
  const pairs = DIALECT_NAMES.flatMap((client) => DIALECT_NAMES.map((provider) => [client, provider]));

  test.each(pairs)("a %s client is told when %s just stops", (client, provider) => {
    const { bytes, events, text } = streaming(client, provider).stream([written(provider, HALF, true)]);
    expect(events.at(-1)).toMatchObject({ type: "failure", failure: { kind: "cut" } });
    expect(text).not.toContain("[DONE]");
    const heard = streaming(client, client).stream([bytes]).events;
    expect(heard.filter((event) => event.type === "text" || event.type === "failure")).toMatchObject([
      { text: "a" },
      { text: "b" },
      { failure: { message: expect.stringContaining("before the answer was complete") } },
    ]);
  });

  test.each([
    [
      "messages",
      [sse(claude([], "")[0], { type: "error", error: { type: "overloaded_error", message: "Busy" } })],
      "overloaded",
    ],
    [
      "responses",
      [sse({ type: "response.created", response: {} }, { type: "error", code: "insufficient_quota", message: "No" })],
      "no-credit",
    ],
    [
      "responses",
      [sse({ type: "response.failed", response: { error: { code: "rate_limit_exceeded", message: "No" } } })],
      "rate-limited",
    ],
    ["chat", [sse(chunk({ role: "assistant", content: "" }), { error: { code: 503, message: "No" } })], "overloaded"],
    ["chat", [sse(chunk({ role: "assistant" }), "[DONE]")], "cut"],
    ["chat", [sse("{broken")], "malformed"],
    ["gemini", ['{"error":{"code":429,"message":"No"}}'], "rate-limited"],
    ["gemini", [sse(parts([], "MALFORMED_FUNCTION_CALL"))], "malformed"],
    [
      "converse",
      [eventFrames("event", "messageStart")("{}"), eventFrames("exception", "throttlingException")('{"message":"No"}')],
      "rate-limited",
    ],
  ])("%s can fail before any output (%#)", (provider, chunks, kind) => {
    const { events } = streaming("messages", provider).stream(chunks);
    expect([events.some(isOutput), events.at(-1).failure.kind]).toEqual([false, kind]);
  });

  test.each(DIALECT_NAMES)("an unstreamed body from %s that is no answer is a failure", (provider) => {
    for (const body of ["", "<html>", "[]", "{}", '{"error":{"message":"No"}}']) {
      expect(translate("chat", provider).whole(body).events.at(-1).type).toBe("failure");
    }
  });

  test("a stop reason that we do not know reaches its own dialect, and is a normal stop in no other", () => {
    const answer = { content: [], stop_reason: "tomorrow" };
    expect(translate("messages", "messages", undefined, { rewriteAnswer: true }).whole(answer).reply.stop_reason).toBe(
      "tomorrow",
    );
    expect(translate("chat", "messages").whole(answer).events.at(-1).failure.message).toContain("tomorrow");
  });

  test("Responses fails with both of the events that its clients act on", () => {
    const events = dataOf(streamWriter(requestIn("responses")).fail(failure("context-length", "Long"))).slice(-2);
    expect(events).toMatchObject([
      { type: "error", error: { message: "Long" } },
      { response: { status: "failed", error: { code: "context_length_exceeded" } } },
    ]);
  });
});

describe("what an answer holds besides text", () => {
  const search = { type: "server_tool_use", id: "s", name: "web_search", input: {} };
  const citation = {
    type: "web_search_result_location",
    url: "https://a.example",
    title: "A",
    cited_text: "q",
    encrypted_index: "x",
  };
  const wire = sse(
    ...claude(
      [
        ...block(0, search, { type: "input_json_delta", partial_json: '{"q":1}' }),
        ...saying(1, "So: "),
        ...block(
          2,
          { type: "text", text: "" },
          { type: "citations_delta", citation },
          { type: "text_delta", text: "né" },
        ),
      ],
      "end_turn",
    ),
  );

  test.each(DIALECT_NAMES)("a %s client gets the citation, and no call to run", (client) => {
    const answer = readBack(
      client,
      streaming(client, "messages", undefined, { rewriteAnswer: true }).stream([wire]).bytes,
      true,
    );
    const cited = answer.blocks.flatMap(
      (each) => each.citations?.map(({ url, span = [] }) => [url, each.text.slice(...span)]) ?? [],
    );
    expect([textOf(answer), cited, answer.stop.reason]).toEqual(["So: né", [["https://a.example", "né"]], "end"]);
    expect(answer.blocks.filter((each) => each.type !== "text").map((each) => JSON.parse(each.native.text))).toEqual(
      client === "messages" ? [{ ...search, input: { q: 1 } }] : [],
    );
  });

  test.each([
    ["responses", '"refusal":"No"'],
    ["messages", '"stop_reason":"refusal"'],
    ["gemini", '"finishReason":"SAFETY"'],
    ["converse", '"stopReason":"content_filtered"'],
  ] as const)("a refusal reaches %s as %s", (client, mark) => {
    const { text } = translate(client, "chat").whole({
      choices: [{ message: { refusal: "No" }, finish_reason: "stop" }],
    });
    expect([text.includes('"No"'), text]).toEqual([true, expect.stringContaining(mark)]);
  });

  test.each(["chat", "responses", "converse"] as const)("an image reaches %s", (client) => {
    expect(
      translate(client, "gemini").whole(parts([{ inlineData: { mimeType: "image/png", data: "UE5H" } }], "STOP")).text,
    ).toContain("UE5H");
  });
});
