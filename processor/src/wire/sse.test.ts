import { expect, test } from "@jest/globals";
import { SseFramer, sseEvent } from "./sse.ts";

function frames(chunks: Buffer[], framer = new SseFramer()) {
  const found = [];
  for (const chunk of chunks) framer.push(chunk, (frame) => found.push(frame));
  framer.end((frame) => found.push(frame));
  return found;
}

test.each([
  { name: "LF line ends", wire: "data: a\n\ndata: b\n\n", want: ["a", "b"] },
  { name: "CRLF line ends", wire: "data: a\r\n\r\ndata: b\r\n\r\n", want: ["a", "b"] },
  { name: "CR line ends", wire: "data: a\r\rdata: b\r\r", want: ["a", "b"] },
  { name: "comments and fields that say nothing", wire: ": hi\n\nid: 1\nretry: 5\ndatum: x\ndata: a\n\n", want: ["a"] },
  { name: "characters of several bytes", wire: "data: né🙂\n\n", want: ["né🙂"] },
  { name: "data on several lines", wire: "data: a\r\ndata\r\ndata:  b\r\n\r\n", want: ["a\n\n b"] },
  { name: "a named event with no spaces", wire: "event:ping\ndata:a\n\n", want: ["ping a"] },
  { name: "a byte-order mark", wire: "\ufeffdata: a\n\n", want: ["a"] },
  { name: "a last event with no blank line", wire: "data: a\n\ndata: b", want: ["a", "b"] },
])("decodes $name wherever the chunk is cut", ({ wire, want }) => {
  const bytes = Buffer.from(wire);
  const cuts = Array.from({ length: bytes.length + 1 }, (_, at) => [bytes.subarray(0, at), bytes.subarray(at)]);
  for (const chunks of [...cuts, [...bytes].map((byte) => Buffer.of(byte))]) {
    const found = frames(chunks);
    expect(
      found.filter(({ data }) => data).map(({ name, data }) => (name ? `${name} ${String(data)}` : String(data))),
    ).toEqual(want);
    expect(Buffer.concat(found.map((frame) => frame.bytes)).toString()).toBe(
      /[\r\n]$/.test(wire) ? wire : `${wire}\n\n`,
    );
  }
});

test("an event cut between its last CR and LF is passed on at once, and whole", () => {
  const found = [];
  new SseFramer().push(Buffer.from("data: a\r\n\r"), (frame) => found.push(String(frame.bytes)));
  expect(found).toEqual(["data: a\r\n\r\n"]);
});

test.each([[["data: 12345", "67890"]], [["data: 1234567890\n\n"]]])("refuses an event over the limit: %j", (chunks) => {
  expect(() =>
    frames(
      chunks.map((chunk) => Buffer.from(chunk)),
      new SseFramer(12),
    ),
  ).toThrow("an event is over 12 bytes");
});

test("JSON written on several lines stays one event", () => {
  expect(sseEvent('{\r\n"a":\n\n1}', "x")).toBe('event: x\ndata: {  "a":  1}\n\n');
});
