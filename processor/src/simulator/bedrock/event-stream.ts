import { crc32 } from "node:zlib";
import type { StreamFormat } from "../api.ts";
import { exceptionName } from "./vendor.ts";

const STRING_TYPE = 7;
/** Two lengths, their checksum, and the checksum of the whole. */
const OVERHEAD_BYTES = 16;

export const BINARY_STREAM: StreamFormat = {
  contentType: "application/vnd.amazon.eventstream",
  garbage: Buffer.concat([eventFrame("garbled", {}).subarray(0, -4), uint32(0)]),
  failure(problem) {
    const name = exceptionName(problem).replace(/^./, (first) => first.toLowerCase());
    return frame(
      { ":exception-type": name, ":message-type": "exception" },
      { message: problem.message ?? "Simulated error" },
    );
  },
};

export function eventFrame(type: string, payload: object): Buffer {
  return frame({ ":event-type": type, ":message-type": "event" }, { ...payload, p: "abcdefgh" });
}

function frame(fields: Record<string, string>, payload: object): Buffer {
  const headers = Buffer.concat(
    Object.entries({ ...fields, ":content-type": "application/json" }).flatMap(([name, value]) => [
      Buffer.of(name.length),
      Buffer.from(name),
      Buffer.of(STRING_TYPE, value.length >> 8, value.length),
      Buffer.from(value),
    ]),
  );
  const body = Buffer.from(JSON.stringify(payload));
  const lengths = Buffer.concat([uint32(OVERHEAD_BYTES + headers.length + body.length), uint32(headers.length)]);
  const message = Buffer.concat([lengths, uint32(crc32(lengths)), headers, body]);
  return Buffer.concat([message, uint32(crc32(message))]);
}

function uint32(value: number): Buffer {
  return Buffer.of(value >>> 24, value >>> 16, value >>> 8, value);
}
