import type { DialectName } from "../canonical/dialect-name.ts";
import type { ClientRequest, Operation, StreamWriter } from "../dialects/contract.ts";
import * as embeddings from "../dialects/embeddings/index.ts";
import * as generation from "../dialects/index.ts";
import * as modelList from "../dialects/model-list.ts";
import * as passThrough from "../dialects/pass-through/index.ts";
import { findObjectRoute, type ObjectRoute } from "../dialects/pass-through/objects.ts";
import type { RequestHead } from "../wire/http.ts";

/** A path on which a model is called. */
export interface ModelRoute {
  readonly dialect: DialectName;
  readonly operation: Operation;
  parse(body: Buffer): ClientRequest;
}

export type Route = ModelRoute | ObjectRoute | { readonly dialect: DialectName; readonly operation: "list-models" };

interface Family<Found> {
  findRoute(method: string, path: string): Found | undefined;
  parseRequest(route: Found, head: RequestHead, body: Buffer): ClientRequest;
}

export function findRoute(head: RequestHead): Route | undefined {
  const route =
    routeIn(generation, head) ?? routeIn(embeddings, head) ?? routeIn(passThrough, head) ?? findObjectRoute(head);
  if (route || !modelList.findRoute(head.method, head.path)) return route;
  return { dialect: modelList.dialectOf(head), operation: "list-models" };
}

function routeIn<Found extends Omit<ModelRoute, "parse">>(
  family: Family<Found>,
  head: RequestHead,
): ModelRoute | undefined {
  const found = family.findRoute(head.method, head.path);
  return (
    found && {
      dialect: found.dialect,
      operation: found.operation,
      parse: (body) => family.parseRequest(found, head, body),
    }
  );
}

export function streamWriterFor(request: ClientRequest): StreamWriter {
  return request.operation === "pass-through" ? passThrough.streamWriter(request) : generation.streamWriter(request);
}
