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
import type { Peer } from "../wire/http.ts";
import { readRequestMessage } from "./call-messages.ts";
import { chunkFramer, frame } from "./frames.ts";
import type { HeaderList } from "./headers.ts";
import { addField, emptyFields, type Fields, type Incoming, type Side } from "./incoming.ts";

export function decode(bytes: Buffer): Incoming {
  return readRequestMessage(bytes) ?? decodeAny(bytes);
}

export function decodeAny(bytes: Buffer): Incoming {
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
  const fields = emptyFields();
  for (const { key, rawValue } of wire?.headers ?? []) addField(fields, key, view(rawValue).toString());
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
