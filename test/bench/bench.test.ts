import { once } from "node:events";
import { createServer } from "node:http";
import { buffer } from "node:stream/consumers";
import { expect, test } from "@jest/globals";
import { freePort } from "../support/ports.ts";
import { Client } from "./client.ts";
import { answerOf, readOrder } from "./order.ts";
import { FORMATS } from "./provider-formats.ts";
import { summarize } from "./report.ts";
import { agentRequest, chatRequest, imageRequest } from "./requests.ts";

test.each([
  { name: "a right answer", from: "", to: "", fault: undefined },
  { name: "another call's text", from: "No.", to: "No.9", fault: "the text is wrong" },
  { name: "a cut answer", from: '"stop"', to: '"length"', fault: "finish_reason is length" },
  {
    name: "a wrong count",
    from: '"completion_tokens":5',
    to: '"completion_tokens":4',
    fault: "completion_tokens is wrong",
  },
  { name: "no end", from: "data: [DONE]", to: "", fault: "the stream has no [DONE]" },
  { name: "a broken frame", from: "data: {", to: "data: ", fault: "the answer is not JSON" },
])("the client tells $name", async ({ from, to, fault }) => {
  const server = createServer((request, response) => {
    void buffer(request).then((body) => {
      const { serial, tokens } = readOrder(body);
      const reply = { serial, model: "m", inputTokens: 1, outputTokens: tokens };
      const stream = FORMATS["/v1/chat/completions"]?.streamed(reply);
      response.end(`${stream?.opening}${stream?.frame(answerOf(serial, tokens))}${stream?.closing}`.replace(from, to));
    });
  });
  const port = await freePort();
  await once(server.listen(port, "127.0.0.1"), "listening");
  const client = new Client({ port, headers: {} });
  const timing = await client.call({ request: chatRequest("m", true), tokens: 5, frameGapMs: 0 }).ended;
  client.close();
  server.close();
  expect({ counted: timing !== undefined, faults: [...client.faults.keys()] }).toEqual({
    counted: !fault,
    faults: fault ? [fault] : [],
  });
});

test.each([
  { name: "chat", request: () => chatRequest("m", false), bytes: 8192, messages: 2 },
  { name: "agent", request: () => agentRequest("m"), bytes: 409_600, messages: 164 },
  { name: "image", request: () => imageRequest("m"), bytes: 20_000_000, messages: 3 },
])("the $name request has its stated size", ({ request, bytes, messages }) => {
  const { head, tail } = request();
  expect(head.length / bytes).toBeCloseTo(1, 1);
  expect(JSON.parse(head.toString() + tail).messages).toHaveLength(messages);
});

test("a multiple is the median of each round's own", () => {
  const contestant = (...costs: number[]) => ({ name: "", faults: [], rounds: costs.map((cost) => ({ cost })) });
  const [, summary] = summarize([contestant(10, 20, 40), contestant(90, 40, 120)], "cost");
  expect(summary).toMatchObject({ medians: { cost: 90 }, multiple: { median: 3, least: 2, most: 9 } });
});
