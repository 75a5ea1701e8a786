import type { Frame } from "../../dialects/contract.ts";
import type { ReplyReader } from "../../dialects/target.ts";
import { Json } from "../../wire/json.ts";
import { Splice } from "../../wire/json-splice.ts";
import type { StoredIds } from "./ids.ts";

export type Mark = (id: string) => string;

/** A stream repeats one item's id in every piece, so the last mark is kept. */
export function markerFor(ids: StoredIds, owner: string): Mark {
  let last = { id: "", marked: "" };
  return (id) => {
    if (id !== last.id) last = { id, marked: ids.mark(id, owner) };
    return last.marked;
  };
}

/**
 * Marks the ids in a response, a conversation or a stream's event. It goes by position and not by look: a reply also
 * repeats the caller's text, such as `metadata`, and a caller must not get a mark for an id of its choice.
 */
export function markJson(bytes: Buffer, mark: Mark): Buffer {
  const root = Json.tryParse(bytes);
  if (!root) return bytes;
  const response = at(root, "response") ?? root;
  const output = at(response, "output");
  const ids = [
    at(root, "item_id"),
    at(at(root, "item"), "id"),
    at(response, "id"),
    at(response, "previous_response_id"),
    at(at(response, "conversation"), "id"),
    ...(output?.kind === "array" ? output.items().map((item) => at(item, "id")) : []),
  ];
  const splice = new Splice(root);
  for (const id of ids) if (id?.kind === "string" && !id.is("")) splice.replace(id, mark(id.string()));
  return Buffer.concat([bytes.subarray(0, root.start), ...splice.pieces(), bytes.subarray(root.end)]);
}

function at(value: Json | undefined, key: string): Json | undefined {
  return value?.kind === "object" ? value.get(key) : undefined;
}

/** Nearly every event is a delta, in which this key can only be the event's own. Those need not be parsed. */
const DELTA = /^event: [\w.]+\.delta\r?\n[^{]*\{[^{]*?"item_id":"([\w-]+)(?=")/;

/** For one server-sent event, whose data is on one line. */
export function markEvent(bytes: Buffer, mark: Mark): Buffer {
  const text = bytes.toString("latin1");
  const [head, id] = DELTA.exec(text) ?? [];
  if (head && id) return Buffer.from(head.slice(0, -id.length) + mark(id) + text.slice(head.length), "latin1");
  const start = bytes.indexOf("{", bytes.indexOf("data:"));
  const end = bytes.lastIndexOf("}") + 1;
  if (start < 0 || end <= start) return bytes;
  return Buffer.concat([bytes.subarray(0, start), markJson(bytes.subarray(start, end), mark), bytes.subarray(end)]);
}

/** For a Responses provider that answers a Responses client, and stores the answer. */
export function marking(reader: ReplyReader, mark: Mark): ReplyReader {
  const markFrame = ({ events, bytes }: Frame): Frame => ({
    events: events.map((event) => (event.type === "start" && event.id ? { ...event, id: mark(event.id) } : event)),
    bytes: bytes && markEvent(bytes, mark),
  });
  return {
    error: (reply) => reader.error(reply),
    whole(reply) {
      const answer = reader.whole(reply);
      return {
        events: answer.events,
        reply() {
          const { body, ...head } = answer.reply();
          return { ...head, body: markJson(body, mark) };
        },
      };
    },
    stream(head) {
      const stream = reader.stream(head);
      return { read: (chunk) => stream.read(chunk).map(markFrame), end: () => stream.end().map(markFrame) };
    },
  };
}
