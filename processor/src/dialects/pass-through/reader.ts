import type { StreamEvent } from "../../canonical/events.ts";
import type { Usage } from "../../canonical/usage.ts";
import type { WholeReply } from "../../wire/http.ts";
import { Json, JsonError } from "../../wire/json.ts";
import type { StreamReader } from "../contract.ts";
import { readError } from "../provider.ts";
import type { ReplyReader } from "../target.ts";
import { countedIn, type Expectation, type Service } from "./services.ts";

/** The events do not say what the bytes hold, only that the client has been given something. */
const OUTPUT: StreamEvent = { type: "text", block: 0, text: "" };
const FINISH: StreamEvent = { type: "finish", reason: "end" };

export function replyReader(service: Service, expected: Expectation): ReplyReader {
  const usageIn = (json: Json | undefined): StreamEvent => {
    const counted = json && tryCount(json, service);
    return { type: "usage", usage: counted ?? expected.usage, final: counted !== undefined || expected.exact === true };
  };
  return {
    error: (reply) => readError("chat", reply),
    whole({ status, headers, body }) {
      const reply: WholeReply = { status, headers: { "content-type": headers["content-type"] }, body };
      return { events: [usageIn(Json.tryParse(body)), FINISH], reply: () => reply };
    },
    stream: () => bytesReader(usageIn(undefined)),
  };
}

/** A count that cannot be read is no reason to withhold the answer. */
function tryCount(reply: Json, service: Service): Usage | undefined {
  try {
    return countedIn(reply, service);
  } catch (error) {
    if (error instanceof JsonError) return undefined;
    throw error;
  }
}

function bytesReader(usage: StreamEvent): StreamReader {
  return {
    read: (bytes) => [{ events: [usage, OUTPUT], bytes }],
    end: () => [{ events: [usage, FINISH] }],
  };
}
