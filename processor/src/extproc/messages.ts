/** The ext_proc messages, as plain data coming in and gRPC frames going out. Protobuf's types stop here. */
import { create, fromBinary, type JsonObject, type MessageInitShape, toBinary } from "@bufbuild/protobuf";
import {
  HeaderValueOption_HeaderAppendAction,
  type HeaderMap as WireHeaders,
} from "../gen/envoy/config/core/v3/base_pb.ts";
import {
  BodyMutationSchema,
  BodyResponseSchema,
  CommonResponseSchema,
  type HeaderMutationSchema,
  ProcessingRequestSchema,
  ProcessingResponseSchema,
  StreamedImmediateResponseSchema,
} from "../gen/envoy/service/ext_proc/v3/external_processor_pb.ts";
import type { StatusCode } from "../gen/envoy/type/v3/http_status_pb.ts";
import type { Peer, WholeReply } from "../wire/http.ts";
import { chunkFramer, frame } from "./frames.ts";
import { type HeaderList, replyHeaders } from "./headers.ts";

export type Side = "request" | "response";

export interface Fields {
  /** `:path`, `:status` and the like. */
  readonly pseudo: Record<string, string | undefined>;
  readonly headers: Record<string, string | undefined>;
}

/** The first message of a side. */
export interface Opening extends Fields {
  readonly last: boolean;
  readonly peer?: Peer;
}

export type Incoming =
  | ({ readonly type: "headers"; readonly side: Side } & Opening)
  | { readonly type: "body"; readonly side: Side; readonly last: boolean; readonly chunk: Buffer }
  | { readonly type: "trailers"; readonly side: Side; readonly names: readonly string[] }
  | { readonly type: "unknown" };

export function decode(bytes: Buffer): Incoming {
  const { request, attributes } = fromBinary(ProcessingRequestSchema, bytes, { readUnknownFields: false });
  const side = request.case?.startsWith("request") ? "request" : "response";
  switch (request.case) {
    case "requestHeaders":
    case "responseHeaders": {
      const peer = peerIn(attributes["envoy.filters.http.ext_proc"]);
      return { type: "headers", side, last: request.value.endOfStream, peer, ...fieldsOf(request.value.headers) };
    }
    case "requestBody":
    case "responseBody":
      return { type: "body", side, last: request.value.endOfStream, chunk: view(request.value.body) };
    case "requestTrailers":
    case "responseTrailers":
      return { type: "trailers", side, names: Object.keys(fieldsOf(request.value.trailers).headers) };
    case undefined:
      return { type: "unknown" };
  }
}

function peerIn(attributes: JsonObject | undefined): Peer | undefined {
  if (attributes === undefined) return undefined;
  const text = (name: string): string | undefined => {
    const value = attributes[name];
    return typeof value === "string" && value !== "" ? value : undefined;
  };
  return {
    address: text("source.address")?.replace(/^\[|\]?:\d+$/g, ""),
    uri: text("connection.uri_san_peer_certificate"),
    dns: text("connection.dns_san_peer_certificate"),
    subject: text("connection.subject_peer_certificate"),
  };
}

function view(bytes: Uint8Array): Buffer {
  return Buffer.from(bytes.buffer, bytes.byteOffset, bytes.length);
}

function fieldsOf(wire: WireHeaders | undefined): Fields {
  const fields: Fields = { pseudo: {}, headers: Object.create(null) as Fields["headers"] };
  for (const { key, rawValue } of wire?.headers ?? []) {
    const into = key.startsWith(":") ? fields.pseudo : fields.headers;
    const value = view(rawValue).toString();
    into[key] = into[key] === undefined ? value : `${into[key]}, ${value}`;
  }
  return fields;
}

function encode(response: MessageInitShape<typeof ProcessingResponseSchema>["response"]): Buffer {
  return frame(toBinary(ProcessingResponseSchema, create(ProcessingResponseSchema, { response })));
}

function mutation(set: HeaderList, remove: readonly string[] = []): MessageInitShape<typeof HeaderMutationSchema> {
  const appendAction = HeaderValueOption_HeaderAppendAction.OVERWRITE_IF_EXISTS_OR_ADD;
  return {
    setHeaders: set.map(([key, value]) => ({ header: { key, rawValue: Buffer.from(value) }, appendAction })),
    removeHeaders: [...remove],
  };
}

/** A whole answer, at any point before the client has had headers. */
export function wholeAnswer(reply: WholeReply): Buffer {
  const status = { code: reply.status as StatusCode };
  const headers = mutation(replyHeaders(reply).slice(1));
  // By these details, Envoy's configuration tells our answers from its own errors.
  return encode({ case: "immediateResponse", value: { status, headers, body: reply.body, details: "sluice" } });
}

export function relayHead(list: HeaderList): Buffer {
  const headers = list.map(([key, value]) => ({ key, rawValue: Buffer.from(value) }));
  const response = { case: "headersResponse", value: { headers: { headers } } } as const;
  return encode({ case: "streamedImmediateResponse", value: { response } });
}

export const relayChunk = chunkFramer(
  ProcessingResponseSchema.field.streamedImmediateResponse,
  StreamedImmediateResponseSchema.field.bodyResponse,
);

/** Lets the headers that Envoy holds go on, changed. */
export function inlineHead(side: Side, set: HeaderList, remove: readonly string[]): Buffer {
  const response = { headerMutation: mutation(set, remove), clearRouteCache: side === "request" };
  return encode({ case: `${side}Headers`, value: { response } });
}

const TO_BODY = [
  BodyResponseSchema.field.response,
  CommonResponseSchema.field.bodyMutation,
  BodyMutationSchema.field.streamedResponse,
];

export const inlineChunk = {
  request: chunkFramer(ProcessingResponseSchema.field.requestBody, ...TO_BODY),
  response: chunkFramer(ProcessingResponseSchema.field.responseBody, ...TO_BODY),
};

export function inlineTrailers(side: Side, remove: readonly string[]): Buffer {
  return encode({ case: `${side}Trailers`, value: { headerMutation: mutation([], remove) } });
}
