import { expect, test } from "@jest/globals";
import { markEvent } from "./reply.ts";

const DELTA = "event: response.output_text.delta\ndata: ";

test.each([
  { name: "a delta", wire: `${DELTA}{"item_id":"msg_1§","delta":"né🙂"}\n\n` },
  {
    name: "a delta whose text looks like an id",
    wire: `${DELTA}{"delta":"\\"item_id\\":\\"x\\"","item_id":"msg_1§"}\n\n`,
  },
  { name: "a spaced delta with no event name", wire: 'data: {"item_id": "msg_1§"}\r\n\r\n' },
  { name: "an item, but not its call id", wire: 'data: {"item":{"id":"fc_1§","call_id":"call_1"}}\n\n' },
  {
    name: "a response, but not its metadata",
    wire: 'data: {"response":{"id":"resp_1§","metadata":{"item_id":"x","id":"y"},"output":[{"id":"msg_1§"}]}}\n\n',
  },
  { name: "nothing in a comment", wire: ": {hi}\n\n" },
])("marks $name, and keeps every other byte", ({ wire }) => {
  expect(markEvent(Buffer.from(wire.replaceAll("§", "")), (id) => `${id}_s`).toString()).toBe(
    wire.replaceAll("§", "_s"),
  );
});
