/**
 * gRPC frames, written by hand for the one kind of message that is sent for every token. A test holds them to the
 * protobuf library's bytes. With the direct write in grpc.ts, they halve Node's CPU for each chunk.
 */
import type { DescField } from "@bufbuild/protobuf";
import { StreamedBodyResponseSchema } from "../gen/envoy/service/ext_proc/v3/external_processor_pb.ts";

/** A flag for compression, then the length. */
const PREFIX_BYTES = 5;
const LENGTH_DELIMITED = 2;
const BODY_TAG = tagOf(StreamedBodyResponseSchema.field.body);
const END_OF_STREAM_TAG = StreamedBodyResponseSchema.field.endOfStream.number << 3;

/** The frame of the message that these pieces make up. */
export function frame(...pieces: Uint8Array[]): Buffer {
  const out = allocate(pieces.reduce((total, piece) => total + piece.length, 0));
  let at = PREFIX_BYTES;
  for (const piece of pieces) {
    out.set(piece, at);
    at += piece.length;
  }
  return out;
}

/** Makes frames that hold only a `StreamedBodyResponse`, which `path` leads to. Field numbers must be below 16. */
export function chunkFramer(...path: DescField[]): (chunk: Buffer, last: boolean) => Buffer {
  const tagsInsideOut = path.map(tagOf).reverse();
  return (chunk, last) => {
    const innermost = fieldSize(chunk.length) + (last ? 2 : 0);
    let size = innermost;
    for (let depth = 0; depth < tagsInsideOut.length; depth++) size = fieldSize(size);

    // Back to front, so that each length is known when it is written.
    const out = allocate(size);
    let at = out.length;
    if (last) at = out.writeUInt16BE((END_OF_STREAM_TAG << 8) | 1, at - 2) - 2;
    at -= chunk.length;
    out.set(chunk, at);
    at = prependKey(out, at, BODY_TAG, chunk.length);
    for (const tag of tagsInsideOut) at = prependKey(out, at, tag, out.length - at);
    return out;
  };
}

function allocate(messageBytes: number): Buffer {
  const out = Buffer.allocUnsafe(PREFIX_BYTES + messageBytes);
  out[0] = 0;
  out.writeUInt32BE(messageBytes, 1);
  return out;
}

function tagOf(field: DescField): number {
  return (field.number << 3) | LENGTH_DELIMITED;
}

function varintSize(value: number): number {
  return Math.ceil((32 - Math.clz32(value | 1)) / 7);
}

function fieldSize(length: number): number {
  return 1 + varintSize(length) + length;
}

function prependKey(out: Buffer, end: number, tag: number, length: number): number {
  const start = end - 1 - varintSize(length);
  out[start] = tag;
  for (let at = start + 1, rest = length; at < end; at++, rest >>>= 7)
    out[at] = (rest & 0x7f) | (rest > 0x7f ? 0x80 : 0);
  return start;
}
