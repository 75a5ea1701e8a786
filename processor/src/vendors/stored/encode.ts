import { Refusal } from "../../canonical/failure.ts";
import type { ClientRequest } from "../../dialects/contract.ts";
import { encodeFor } from "../../dialects/provider.ts";
import { barePath } from "../../dialects/routes.ts";
import type { Encoded, EncodeOptions, Target } from "../../dialects/target.ts";
import { Json, REQUEST_LIMITS } from "../../wire/json.ts";
import type { StoredIds } from "./ids.ts";
import { markerFor, marking } from "./reply.ts";
import { withOwnIds } from "./request.ts";

/** Through `x-gateway.extra` these would go unchecked. */
const STATE_FIELDS = ["previous_response_id", "conversation", "store", "background"];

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
  // A background response can be fetched for a while even when it is not stored.
  const isKept =
    json.get("store")?.boolean() !== false || json.get("background")?.boolean() || json.get("conversation");
  return {
    ...encoded,
    dropped: own ? [...own.dropped, ...encoded.dropped] : encoded.dropped,
    reader: isKept && ids.canMark && !compacting ? marking(encoded.reader, markerFor(ids, owner)) : encoded.reader,
  };
}
