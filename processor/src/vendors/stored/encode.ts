import { Refusal } from "../../canonical/failure.ts";
import { NO_USAGE, type Usage } from "../../canonical/usage.ts";
import type { ClientRequest } from "../../dialects/contract.ts";
import { encodeFor } from "../../dialects/provider.ts";
import { barePath } from "../../dialects/routes.ts";
import type { Encoded, EncodeOptions, ReplyReader, Target } from "../../dialects/target.ts";
import { Json, REQUEST_LIMITS } from "../../wire/json.ts";
import type { StoredIds } from "./ids.ts";
import { markerFor, marking } from "./reply.ts";
import { withOwnIds } from "./request.ts";

/** Through `x-gateway.extra` these would go unchecked. */
const STATE_FIELDS = ["previous_response_id", "conversation", "store", "background"];
const UNCAPPED_BACKGROUND_TOKENS = 4096;

export function isCompaction({ dialect, head }: ClientRequest): boolean {
  return dialect === "responses" && barePath(head.path).endsWith("/responses/compact");
}

/** Responses to Responses: marks come off the ids on the way out, and go on them on the way back. */
export function encodeWithStoredState(
  request: ClientRequest,
  target: Target,
  options: EncodeOptions,
  ids: StoredIds,
  owner: string,
): Encoded {
  for (const field of STATE_FIELDS) {
    const param = options.extra?.member(field)?.path;
    if (param) throw new Refusal("invalid-request", `${param} cannot be set as an extra.`, { param });
  }
  const json = request.json ?? Json.parse(request.body, REQUEST_LIMITS);
  const own = withOwnIds(json, ids, owner);
  const opened = own ? { ...request, body: own.body, json: Json.parse(own.body, REQUEST_LIMITS) } : request;
  // A compaction takes no output cap. Its output repeats the caller's own items, which must get no mark.
  const compacting = isCompaction(request);
  const encoded = encodeFor(opened, target, compacting ? { ...options, maxOutputTokens: undefined } : options);
  const inBackground = json.get("background")?.boolean() ?? false;
  // A background response can be fetched for a while even when it is not stored.
  const isKept = json.get("store")?.boolean() !== false || inBackground || json.get("conversation") !== undefined;
  let { reader } = encoded;
  if (isKept && ids.canMark && !compacting) reader = marking(reader, markerFor(ids, owner));
  if (inBackground) {
    const output = encoded.maxOutputTokens ?? UNCAPPED_BACKGROUND_TOKENS;
    reader = charging(reader, { ...NO_USAGE, input: request.facts.inputTokens, output });
  }
  return { ...encoded, dropped: own ? [...own.dropped, ...encoded.dropped] : encoded.dropped, reader };
}

/** A queued response has not been counted, and no later call is sure to see its count. It must not pass for free. */
function charging(reader: ReplyReader, usage: Usage): ReplyReader {
  return {
    error: (reply) => reader.error(reply),
    stream: (head) => reader.stream(head),
    whole(reply) {
      const answer = reader.whole(reply);
      const isQueued = answer.events.at(-1)?.type === "finish" && !answer.events.some(({ type }) => type === "usage");
      if (!isQueued) return answer;
      return { events: [{ type: "usage", usage, final: false }, ...answer.events], reply: () => answer.reply() };
    },
  };
}
