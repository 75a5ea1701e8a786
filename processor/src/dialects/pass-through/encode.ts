import { Refusal } from "../../canonical/failure.ts";
import type { HeaderMap } from "../../wire/http.ts";
import type { Json } from "../../wire/json.ts";
import type { ClientRequest } from "../contract.ts";
import { foldKey } from "../shared/keys.ts";
import type { ReplyReader } from "../target.ts";
import { readFields } from "./fields.ts";
import { findRoute } from "./index.ts";
import { replyReader } from "./reader.ts";

export interface EncodedPassThrough {
  readonly path: string;
  readonly headers: HeaderMap;
  readonly body: readonly Buffer[];
  readonly reader: ReplyReader;
}

/** What routing and metering have read. `x-gateway.extra` may not replace it. */
const GUARDED = new Set(["model", "input", "prompt", "n", "query", "documents", "stream", "streamformat"]);

export function encodePassThrough(request: ClientRequest, model: string, extra: Json | undefined): EncodedPassThrough {
  const { head, body, json } = request;
  const route = findRoute(head.method, head.path);
  if (!route) throw new Refusal("not-found", "This path is not passed through.");
  const fields = readFields(head.headers, body, json);
  const extras = extra?.entries() ?? [];
  for (const [key, { path }] of extras) {
    if (GUARDED.has(foldKey(key)) || !/^[\w.-]+$/.test(key))
      throw new Refusal("invalid-request", `${path} cannot be set as an extra.`, { param: path });
  }
  return {
    path: route.path,
    headers: { "content-type": fields.contentType },
    body: fields.rewritten(model, extras),
    reader: replyReader(route.service, route.service.expect(fields, model)),
  };
}
