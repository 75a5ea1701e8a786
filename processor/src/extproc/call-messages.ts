/**
 * The four messages of a usual call, read and written by hand. Through the protobuf library they took a tenth of Node's
 * CPU for the call. Every other message still goes through it, and a test holds these to what it does.
 */
import type { DescField } from "@bufbuild/protobuf";
import {
  HeaderMapSchema,
  HeaderValueOption_HeaderAppendAction,
  HeaderValueOptionSchema,
  HeaderValueSchema,
} from "../gen/envoy/config/core/v3/base_pb.ts";
import {
  HeaderMutationSchema,
  HttpBodySchema,
  HttpHeadersSchema,
  ImmediateResponseSchema,
  ProcessingRequestSchema,
  ProcessingResponseSchema,
  StreamedImmediateResponseSchema,
} from "../gen/envoy/service/ext_proc/v3/external_processor_pb.ts";
import { HttpStatusSchema } from "../gen/envoy/type/v3/http_status_pb.ts";
import type { WholeReply } from "../wire/http.ts";
import { Reader, WireType, Writer } from "../wire/protobuf.ts";
import { frame } from "./frames.ts";
import { type HeaderList, replyHeaders } from "./headers.ts";
import { addField, emptyFields, type Fields, type Incoming } from "./incoming.ts";

const delimited = (field: DescField): number => (field.number << 3) | WireType.delimited;
const varint = (field: DescField): number => (field.number << 3) | WireType.varint;

const TAG = {
  requestHeaders: delimited(ProcessingRequestSchema.field.requestHeaders),
  requestBody: delimited(ProcessingRequestSchema.field.requestBody),
  attributes: delimited(ProcessingRequestSchema.field.attributes),
  headerMap: delimited(HttpHeadersSchema.field.headers),
  headersEnd: varint(HttpHeadersSchema.field.endOfStream),
  header: delimited(HeaderMapSchema.field.headers),
  key: delimited(HeaderValueSchema.field.key),
  value: delimited(HeaderValueSchema.field.rawValue),
  chunk: delimited(HttpBodySchema.field.body),
  bodyEnd: varint(HttpBodySchema.field.endOfStream),
  immediate: delimited(ProcessingResponseSchema.field.immediateResponse),
  status: delimited(ImmediateResponseSchema.field.status),
  code: varint(HttpStatusSchema.field.code),
  mutation: delimited(ImmediateResponseSchema.field.headers),
  setHeader: delimited(HeaderMutationSchema.field.setHeaders),
  optionHeader: delimited(HeaderValueOptionSchema.field.header),
  appendAction: varint(HeaderValueOptionSchema.field.appendAction),
  body: delimited(ImmediateResponseSchema.field.body),
  details: delimited(ImmediateResponseSchema.field.details),
  streamed: delimited(ProcessingResponseSchema.field.streamedImmediateResponse),
  streamedHeaders: delimited(StreamedImmediateResponseSchema.field.headersResponse),
};

const NOTHING = Buffer.alloc(0);

/** Undefined unless it is a request's headers or body, with no attributes. */
export function readRequestMessage(bytes: Buffer): Incoming | undefined {
  const reader = new Reader(bytes);
  let message: Incoming | undefined;
  while (reader.at < bytes.length) {
    const tag = reader.varint();
    if (tag === TAG.requestHeaders) message = readHeaders(reader, reader.delimitedEnd());
    else if (tag === TAG.requestBody) message = readBody(reader, reader.delimitedEnd());
    else if (tag === TAG.attributes) return undefined;
    else reader.skip(tag & 7);
  }
  return message;
}

function readHeaders(reader: Reader, end: number): Incoming {
  const fields = emptyFields();
  let last = false;
  while (reader.at < end) {
    const tag = reader.varint();
    if (tag === TAG.headerMap) readHeaderMap(reader, reader.delimitedEnd(), fields);
    else if (tag === TAG.headersEnd) last = reader.varint() !== 0;
    else reader.skip(tag & 7);
  }
  return { type: "headers", side: "request", last, pseudo: fields.pseudo, headers: fields.headers };
}

function readHeaderMap(reader: Reader, end: number, fields: Fields): void {
  while (reader.at < end) {
    const tag = reader.varint();
    if (tag === TAG.header) readHeader(reader, reader.delimitedEnd(), fields);
    else reader.skip(tag & 7);
  }
}

function readHeader(reader: Reader, end: number, fields: Fields): void {
  let key = "";
  let value = "";
  while (reader.at < end) {
    const tag = reader.varint();
    if (tag === TAG.key) key = reader.string();
    else if (tag === TAG.value) value = reader.string();
    else reader.skip(tag & 7);
  }
  addField(fields, key, value);
}

function readBody(reader: Reader, end: number): Incoming {
  let chunk: Buffer = NOTHING;
  let last = false;
  while (reader.at < end) {
    const tag = reader.varint();
    if (tag === TAG.chunk) chunk = reader.bytes();
    else if (tag === TAG.bodyEnd) last = reader.varint() !== 0;
    else reader.skip(tag & 7);
  }
  return { type: "body", side: "request", last, chunk };
}

const writer = new Writer();

/** A whole answer, at any point before the client has had headers. */
export function wholeAnswer(reply: WholeReply): Buffer {
  writer.reset();
  const status = open(TAG.status);
  writer.varint(TAG.code);
  writer.varint(reply.status);
  writer.endDelimited(status);

  const mutation = open(TAG.mutation);
  for (const [key, value] of replyHeaders(reply).slice(1)) {
    const option = open(TAG.setHeader);
    writeHeader(TAG.optionHeader, key, value);
    writer.varint(TAG.appendAction);
    writer.varint(HeaderValueOption_HeaderAppendAction.OVERWRITE_IF_EXISTS_OR_ADD);
    writer.endDelimited(option);
  }
  writer.endDelimited(mutation);

  // By these details, Envoy's configuration tells our answers from its own errors.
  writer.varint(TAG.details);
  writer.string("sluice");
  // The body goes last, so that it never passes through the writer's buffer.
  writer.varint(TAG.body);
  writer.varint(reply.body.length);
  const fields = writer.copy();

  writer.reset();
  writer.varint(TAG.immediate);
  writer.varint(fields.length + reply.body.length);
  return frame(writer.copy(), fields, reply.body);
}

export function relayHead(list: HeaderList): Buffer {
  writer.reset();
  const nesting = [TAG.streamed, TAG.streamedHeaders, TAG.headerMap].map(open);
  for (const [key, value] of list) writeHeader(TAG.header, key, value);
  for (const start of nesting.reverse()) writer.endDelimited(start);
  return frame(writer.copy());
}

function open(tag: number): number {
  writer.varint(tag);
  return writer.beginDelimited();
}

function writeHeader(tag: number, key: string, value: string): void {
  const start = open(tag);
  writer.varint(TAG.key);
  writer.string(key);
  writer.varint(TAG.value);
  writer.string(value);
  writer.endDelimited(start);
}
