import type { Transform } from "node:stream";
import zlib from "node:zlib";

/** Makes a decompressor for a body that starts with these bytes. */
export type Decompressor = (start: Buffer) => Transform;

/** A zstd frame says how much memory its reader must set aside. HTTP allows 8 MB; this is 32. */
const ZSTD = { params: { [zlib.constants.ZSTD_d_windowLogMax]: 25 } };

const DECOMPRESSORS = new Map<string, Decompressor>([
  ["gzip", () => zlib.createGunzip()],
  ["x-gzip", () => zlib.createGunzip()],
  // The standard wraps deflate in a zlib header, whose first four bits are 8. Some senders leave it out.
  ["deflate", ([first = 0]) => ((first & 0x0f) === 8 ? zlib.createInflate() : zlib.createInflateRaw())],
  ["br", () => zlib.createBrotliDecompress()],
  ["zstd", () => zlib.createZstdDecompress(ZSTD)],
]);

export function decompressorFor(contentEncoding: string | undefined): Decompressor | "none" | "unknown" {
  if (contentEncoding === undefined) return "none";
  const name = contentEncoding.trim().toLowerCase();
  return name === "" || name === "identity" ? "none" : (DECOMPRESSORS.get(name) ?? "unknown");
}
