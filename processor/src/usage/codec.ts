/**
 * Reads and writes plain objects as protobuf, by following a message's descriptor. Every call is encoded twice,
 * and the library's `toBinary` costs at least twice as much as this, before the copy into its own types: the ledger's
 * benchmark compares them. A field `x_pico_usd` is the bigint `x`, and 64-bit integers are numbers.
 */
import { type DescField, type DescMessage, ScalarType } from "@bufbuild/protobuf";
import { Reader, WireType, Writer } from "../wire/protobuf.ts";

export interface Codec<T> {
  encode(value: T): Buffer;
  decode(bytes: Uint8Array): T;
}

type Fields = Record<string, unknown>;

interface Field {
  readonly property: string;
  readonly tag: number;
  readonly repeated: boolean;
  readonly kind: "string" | "amount" | "integer" | "double" | "bool" | "bytes" | Layout;
  /** Makes the value of a required field that was not sent. */
  readonly absent: () => unknown;
}

interface Layout {
  readonly fields: Field[];
  readonly byNumber: (Field | undefined)[];
  readonly required: Field[];
}

const AMOUNT = /PicoUsd$/;
const ZERO = { string: "", amount: 0n, integer: 0, double: 0, bool: false, bytes: Buffer.alloc(0) };
const layouts = new Map<DescMessage, Layout>();

/** `T` must mirror the message. Of its lists, only those named in `lists` are present when they are empty. */
export function codecFor<T extends object>(message: DescMessage, lists: readonly (keyof T)[] = []): Codec<T> {
  const layout = layoutOf(message);
  const writer = new Writer();
  return {
    encode(value) {
      writer.reset();
      writeMessage(writer, layout, value as Fields);
      return writer.copy();
    },
    decode(bytes) {
      const value = readMessage(new Reader(bytes), layout, bytes.length);
      for (const list of lists) value[list as string] ??= [];
      return value as T;
    },
  };
}

function layoutOf(message: DescMessage): Layout {
  const known = layouts.get(message);
  if (known) return known;
  const layout: Layout = { fields: [], byNumber: [], required: [] };
  layouts.set(message, layout);
  for (const described of message.fields) {
    const kind = kindOf(described);
    const repeated = described.fieldKind === "list";
    const required = !repeated && !described.proto.proto3Optional;
    const field: Field = {
      property: described.localName.replace(AMOUNT, ""),
      tag: described.number * 8 + wireTypeOf(kind),
      repeated,
      kind,
      absent: () => (typeof kind === "string" ? ZERO[kind] : readMessage(new Reader(ZERO.bytes), kind, 0)),
    };
    layout.fields.push(field);
    layout.byNumber[described.number] = field;
    if (required) layout.required.push(field);
  }
  return layout;
}

function kindOf(field: DescField): Field["kind"] {
  if (field.message) return layoutOf(field.message);
  if (field.scalar === ScalarType.STRING) return AMOUNT.test(field.localName) ? "amount" : "string";
  if (field.fieldKind === "scalar") {
    if (field.scalar === ScalarType.UINT32 || field.scalar === ScalarType.UINT64) return "integer";
    if (field.scalar === ScalarType.DOUBLE) return "double";
    if (field.scalar === ScalarType.BOOL) return "bool";
    if (field.scalar === ScalarType.BYTES) return "bytes";
  }
  throw new Error(`${field.toString()} has a type that this codec does not handle`);
}

function wireTypeOf(kind: Field["kind"]): number {
  if (kind === "integer" || kind === "bool") return WireType.varint;
  return kind === "double" ? WireType.fixed64 : WireType.delimited;
}

function writeMessage(writer: Writer, layout: Layout, value: Fields): void {
  for (const field of layout.fields) {
    const member = value[field.property];
    if (member === undefined) continue;
    if (field.repeated) for (const element of member as unknown[]) writeField(writer, field, element);
    else writeField(writer, field, member);
  }
}

function writeField(writer: Writer, { tag, kind }: Field, value: unknown): void {
  writer.varint(tag);
  switch (kind) {
    case "string":
    case "amount":
      return writer.string(String(value));
    case "integer":
    case "bool":
      return writer.varint(Number(value));
    case "double":
      return writer.double(value as number);
    case "bytes":
      return writer.bytes(value as Uint8Array);
    default: {
      const start = writer.beginDelimited();
      writeMessage(writer, kind, value as Fields);
      return writer.endDelimited(start);
    }
  }
}

function readMessage(reader: Reader, layout: Layout, end: number): Fields {
  const value: Fields = {};
  while (reader.at < end) {
    const tag = reader.varint();
    const field = layout.byNumber[tag >>> 3];
    if (field?.tag !== tag) reader.skip(tag & 7);
    else if (field.repeated) ((value[field.property] ??= []) as unknown[]).push(readField(reader, field));
    else value[field.property] = readField(reader, field);
  }
  if (reader.at !== end) throw new RangeError("a protobuf field runs past the end of its message");
  for (const field of layout.required) value[field.property] ??= field.absent();
  return value;
}

function readField(reader: Reader, { kind }: Field): unknown {
  switch (kind) {
    case "string":
      return reader.string();
    case "amount":
      return BigInt(reader.string());
    case "integer":
      return reader.varint();
    case "bool":
      return reader.varint() !== 0;
    case "double":
      return reader.double();
    case "bytes":
      return reader.bytes();
    default:
      return readMessage(reader, kind, reader.delimitedEnd());
  }
}
