import { describe, expect, test } from "@jest/globals";
import * as fc from "fast-check";
import { readBack, translate, written } from "../../../test/support/translation.ts";
import { type Answer, fold, textOf } from "../canonical/answer.ts";
import { DIALECT_NAMES } from "../canonical/dialect-name.ts";
import type { StreamEvent } from "../canonical/events.ts";
import { NO_USAGE } from "../canonical/usage.ts";

const seeded = { seed: 20_260_101, numRuns: 15 };
const pairs = DIALECT_NAMES.flatMap((first) => DIALECT_NAMES.map((second) => [first, second] as const));

const text = fc
  .array(fc.constantFrom("a", " ", "\n", "\r", '"', "\\", "é", "🙂", "\u2028", "data: "), { maxLength: 6 })
  .map((pieces) => `<${pieces.join("")}>`);
const source = fc.tuple(text, fc.bigInt()).map(([words, big]) => `{"z":${JSON.stringify(words)},"1":${big}}`);
const name = fc.constantFrom("look", "see");

describe("an answer", () => {
  const tokens = fc.nat(9999);
  const answers = fc
    .record({
      thoughts: fc.array(text, { maxLength: 2 }),
      texts: fc.array(text, { minLength: 1, maxLength: 3 }),
      calls: fc.array(fc.tuple(name, source), { maxLength: 3 }),
      reason: fc.constantFrom("end", "length", "content-filter"),
      usage: fc.record({ input: tokens, cacheRead: tokens, output: tokens }),
    })
    .map(({ thoughts, texts, calls, reason, usage }): StreamEvent[] => [
      { type: "start" },
      ...thoughts.map((each) => ({ type: "reasoning", block: 0, text: each })),
      ...texts.map((each) => ({ type: "text", block: 1, text: each })),
      ...calls.map(([tool], index) => ({ type: "tool-start", block: 2 + index, callId: `c${index}`, name: tool })),
      ...[[0, 3], [3]].flatMap((span) =>
        calls.map(([, json], index) => ({
          type: "tool-arguments",
          block: 2 + index,
          jsonFragment: json.slice(...span),
        })),
      ),
      { type: "usage", usage: { ...NO_USAGE, ...usage }, final: true },
      { type: "finish", reason: calls.length > 0 ? "tool-calls" : reason },
    ]);

  const meaning = (answer: Answer) => ({
    thought: textOf(answer, "reasoning"),
    text: textOf(answer),
    calls: answer.blocks
      .filter((block) => block.type === "tool-call")
      .map((call) => [call.callId.split("__")[0], call.name, call.text]),
    // Messages has one word for both.
    reason: answer.stop.reason.replace("refusal", "content-filter"),
    tokens: [answer.usage.input, answer.usage.cacheRead, answer.usage.output],
  });

  test.each(pairs)("from %s means the same to %s, streamed or not, wherever it is cut", async (provider, client) => {
    const asked =
      client === "chat"
        ? { messages: [{ role: "user", content: "Hi" }], stream_options: { include_usage: true } }
        : undefined;
    await fc.assert(
      fc.property(answers, fc.nat(), (events, at) => {
        const wire = written(provider, events, true);
        const cut = at % wire.length;
        const streamed = translate(client, provider, asked, { stream: true }).stream([
          wire.subarray(0, cut),
          wire.subarray(cut),
        ]);
        const whole = translate(client, provider).whole(written(provider, events, false));
        expect(meaning(readBack(client, streamed.bytes, true))).toEqual(meaning(fold(events)));
        expect(meaning(readBack(client, Buffer.from(whole.text), false))).toEqual(meaning(fold(events)));
        // A cache stores events as JSON.
        expect(JSON.parse(JSON.stringify(streamed.events))).toEqual(streamed.events);
      }),
      seeded,
    );
  });
});

describe("a request", () => {
  const image = { type: "image_url", image_url: { url: "data:image/png;base64,UE5H" } };
  const content = fc.oneof(
    text,
    text.map((words) => [{ type: "text", text: words }, image]),
  );
  const round = fc.record({
    asked: content,
    remark: fc.option(text),
    calls: fc.array(fc.tuple(name, source, text), { maxLength: 3 }),
    answer: text,
  });
  const requests = fc
    .record({
      system: text,
      rounds: fc.array(round, { maxLength: 3 }),
      last: content,
      choice: fc.constantFrom("required", { type: "function", function: { name: "see" } }),
      temperature: fc.constantFrom(0, 0.25, 1),
      cap: fc.integer({ min: 16, max: 9999 }),
    })
    .map(({ system, rounds, last, choice, temperature, cap }) => {
      let count = 0;
      const history = rounds.flatMap(({ asked, remark, calls, answer }) => {
        const ids = calls.map(() => `call_${count++}`);
        const tool_calls = calls.map(([tool, json], index) => ({
          id: ids[index],
          type: "function",
          function: { name: tool, arguments: json },
        }));
        return [
          { role: "user", content: asked },
          ...(calls.length > 0 ? [{ role: "assistant", content: remark, tool_calls }] : []),
          ...calls.map(([, , result], index) => ({ role: "tool", tool_call_id: ids[index], content: result })),
          { role: "assistant", content: answer },
        ];
      });
      const parameters = { type: "object", properties: { z: { type: "string" } }, required: [] };
      return {
        messages: [{ role: "system", content: system }, ...history, { role: "user", content: last }],
        tools: ["look", "see"].map((tool) => ({
          type: "function",
          function: { name: tool, description: system, parameters },
        })),
        tool_choice: choice,
        temperature,
        max_completion_tokens: cap,
      };
    });

  test.each(pairs)("comes back to Chat through %s and %s with all that it had", async (first, second) => {
    const hop = (body: string, from, to) => translate(from, to, body).text;
    await fc.assert(
      fc.property(requests, (request) => {
        const there = hop(hop(JSON.stringify({ model: "alias", ...request }), "chat", first), first, second);
        expect(JSON.parse(hop(there, second, "chat"))).toMatchObject(request);
      }),
      seeded,
    );
  });
});
