import { fromBinary, toBinary } from "@bufbuild/protobuf";
import { expect, test } from "@jest/globals";
import { ProcessingResponseSchema } from "../gen/envoy/service/ext_proc/v3/external_processor_pb.ts";
import { inlineChunk, relayChunk } from "./messages.ts";

// Around each size at which a length, at any depth, takes another byte.
const sizes = [2 ** 7, 2 ** 14, 2 ** 21].flatMap((edge) => Array.from({ length: 30 }, (_, below) => edge - below));

const inlineBody = ({ response }) => response.bodyMutation.mutation.value;

test.each([
  { kind: "streamedImmediateResponse", framer: relayChunk, bodyOf: ({ response }) => response.value },
  { kind: "requestBody", framer: inlineChunk.request, bodyOf: inlineBody },
  { kind: "responseBody", framer: inlineChunk.response, bodyOf: inlineBody },
])("frames a $kind chunk as the protobuf library would", ({ kind, framer, bodyOf }) => {
  for (const size of [1, ...sizes]) {
    const [chunk, last] = [Buffer.alloc(size, "chunk"), size % 3 === 0];
    const frame = framer(chunk, last);
    const message = fromBinary(ProcessingResponseSchema, frame.subarray(5));
    const { body, endOfStream } = bodyOf(message.response.value);

    expect([frame[0], frame.readUInt32BE(1), message.response.case]).toEqual([0, frame.length - 5, kind]);
    expect([chunk.equals(body), endOfStream]).toEqual([true, last]);
    expect(frame.subarray(5).equals(toBinary(ProcessingResponseSchema, message))).toBe(true);
  }
});
