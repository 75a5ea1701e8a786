/**
 * A journal on disk is `journal/RUN/`, holding an `owner` file and numbered segments. A segment is a row of frames:
 * a marker, the payload's length, its CRC-32, and the payload, which is a `UsageBatch`.
 */
import { readdir, stat } from "node:fs/promises";
import { join } from "node:path";
import { crc32 } from "node:zlib";
import { codeOf } from "../base/errors.ts";
import { type Entry, usageBatch } from "./events.ts";

/** Also the format's version. A reader looks for it to find its feet after damage. */
const MARKER = Buffer.from("\xffSJ1", "latin1");
const HEADER_BYTES = 12;
const SEGMENT = /^\d{10}\.log$/;

export function journalsDir(dataDir: string): string {
  return join(dataDir, "journal");
}

export function segmentName(index: number): string {
  return `${String(index).padStart(10, "0")}.log`;
}

export async function listRuns(dataDir: string): Promise<string[]> {
  const found = await unlessGone(readdir(journalsDir(dataDir), { withFileTypes: true }));
  return (found ?? []).filter((entry) => entry.isDirectory()).map((entry) => entry.name);
}

/** Oldest first. */
export async function listSegments(runDir: string): Promise<string[]> {
  return ((await unlessGone(readdir(runDir))) ?? []).filter((name) => SEGMENT.test(name)).sort();
}

/** The size of every run's journal together. */
export async function journalBytes(dataDir: string): Promise<number> {
  let bytes = 0;
  for (const run of await listRuns(dataDir)) {
    const runDir = join(journalsDir(dataDir), run);
    for (const name of await listSegments(runDir)) bytes += (await unlessGone(stat(join(runDir, name))))?.size ?? 0;
  }
  return bytes;
}

/** Another process trims these files, so any of them may vanish at any time. */
export async function unlessGone<T>(work: Promise<T>): Promise<T | undefined> {
  try {
    return await work;
  } catch (error) {
    if (codeOf(error) === "ENOENT") return undefined;
    throw error;
  }
}

export function encodeFrame(entries: readonly Entry[]): Buffer {
  const payload = usageBatch.encode({ runId: "", entries });
  const frame = Buffer.allocUnsafe(HEADER_BYTES + payload.length);
  frame.set(MARKER);
  frame.writeUInt32LE(payload.length, 4);
  frame.writeUInt32LE(crc32(payload), 8);
  frame.set(payload, HEADER_BYTES);
  return frame;
}

/** Passes over damaged frames. `consumed` stops short of what may be a frame that is still being written. */
export function decodeFrames(bytes: Buffer): { entries: Entry[]; consumed: number } {
  const entries: Entry[] = [];
  let consumed = 0;
  for (let at = 0; at >= 0 && at + HEADER_BYTES <= bytes.length; ) {
    const end = at + HEADER_BYTES + bytes.readUInt32LE(at + 4);
    const payload = bytes.subarray(at + HEADER_BYTES, end);
    const marked = bytes.readUInt32LE(at) === MARKER.readUInt32LE(0);
    if (marked && end <= bytes.length && crc32(payload) === bytes.readUInt32LE(at + 8)) {
      for (const entry of usageBatch.decode(payload).entries) entries.push(entry);
      consumed = at = end;
    } else {
      at = bytes.indexOf(MARKER, at + 1);
    }
  }
  return { entries, consumed };
}
