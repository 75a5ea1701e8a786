import { spawnSync } from "node:child_process";
import { appendFileSync, mkdirSync, readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { afterEach, beforeEach, expect, test } from "@jest/globals";
import { tempDir, waitFor } from "../../../test/support/processes.ts";
import { VirtualClock } from "../../../test/support/virtual-clock.ts";
import { silentLog } from "../telemetry/log.ts";
import { aCall, opening } from "./calls.test-support.ts";
import type { UsageBatch } from "./events.ts";
import { type Journal, openJournal } from "./journal.ts";
import { decodeFrames, encodeFrame } from "./journal-files.ts";
import { JournalReader } from "./journal-reader.ts";

let dataDir: string;
let clock: VirtualClock;
let journal: Journal | undefined;
let delivered: UsageBatch[];
let reader: JournalReader;

const start = (maxBytes = 1 << 30) => (journal = openJournal({ dataDir, runId: "r", maxBytes, clock, log: silentLog }));
const entries = () => delivered.flatMap((batch) => batch.entries);
const calls = () => entries().flatMap((it) => (it.callId ? `${it.open ? "open" : "close"} ${it.callId}` : []));
const segments = () => readdirSync(join(dataDir, "journal/r")).filter((name) => name.endsWith(".log"));
const afterUpkeep = (condition: () => boolean) => waitFor(() => clock.advance(1000).then(condition));

beforeEach(() => {
  [dataDir, clock, journal, delivered] = [tempDir(), new VirtualClock(Date.now()), undefined, []];
  reader = new JournalReader({ dataDir, clock, trim: true, deliver: async (batch) => void delivered.push(batch) });
});
afterEach(() => journal?.stop());

test("an awaited open outlives SIGKILL, and the reader sees that its worker is dead", async () => {
  const worker = `
    const { openJournal } = await import("./journal.ts");
    const { aCall } = await import("./calls.test-support.ts");
    const { systemClock: clock } = await import("../base/clock.ts");
    await openJournal({ dataDir: process.argv[1], runId: "r", maxBytes: 1e9, clock, log: console }).open(aCall({ id: "a" }));
    process.kill(process.pid, "SIGKILL");`;
  const cwd = new URL(".", import.meta.url);
  expect(spawnSync(process.execPath, ["--input-type=module", "-e", worker, dataDir], { cwd }).signal).toBe("SIGKILL");
  await reader.drain();
  expect(calls()).toEqual(["open a"]);
  expect(delivered.at(-1)).toEqual({ runId: "r", entries: [], ended: true });
  expect(readdirSync(join(dataDir, "journal"))).toEqual([]);
});

test("entries are delivered once and in order, and segments are trimmed only after delivery", async () => {
  const journal = start(8 * 1024);
  for (let index = 0; index < 20; index++) await journal.open(aCall({ id: `${index}` }));
  const before = segments();
  expect(before.length).toBeGreaterThan(2);
  const refusing = new JournalReader({ dataDir, clock, trim: true, deliver: () => Promise.reject(new Error("down")) });
  await expect(refusing.drain()).rejects.toThrow("down");
  expect(segments()).toEqual(before);

  await reader.drain();
  await reader.drain();
  expect(entries().map((entry) => entry.sequence)).toEqual(Array.from({ length: 21 }, (_, index) => index + 1));
  expect(segments()).toEqual(before.slice(-1));
  expect(delivered.some((batch) => batch.ended)).toBe(false);
});

test("a full journal finishes its open calls, counts the others, and recovers once it is shipped", async () => {
  const journal = start(2000);
  const running = aCall({ id: "running" });
  await journal.open(opening(running));
  for (let index = 0; index < 10; index++) journal.close(aCall());
  await afterUpkeep(() => journal.full);

  expect(await journal.open(aCall({ id: "refused" }))).toBe(false);
  journal.close(aCall({ id: "refused" }));
  journal.close(running);
  await clock.advance(0);
  await reader.drain();
  await afterUpkeep(() => !journal.full);
  await reader.drain();
  expect(calls().filter((call) => /running|refused/.test(call))).toEqual(["open running", "close running"]);
  expect(entries().at(-1)?.heartbeat).toMatchObject({ unrecordedCalls: 1, unrecordedCost: 5_500_000_000n });
});

test("what the disk refuses is written when it can be", async () => {
  writeFileSync(join(dataDir, "journal"), "a file where the folder should be");
  const journal = start();
  expect([journal.full, await journal.open(aCall())]).toEqual([true, false]);
  rmSync(join(dataDir, "journal"));
  await afterUpkeep(() => !journal.full);
  expect(await journal.open(aCall({ id: "a" }))).toBe(true);
  await reader.drain();
  expect(entries().map((entry) => entry.sequence)).toEqual([1, 2]);
});

test("a journal that is deleted under its worker starts again", async () => {
  const journal = start();
  rmSync(join(dataDir, "journal"), { recursive: true });
  await waitFor(async () => {
    await clock.advance(1000);
    await journal.open(aCall({ id: "a" }));
    await reader.drain();
    return calls().length > 0;
  });
  expect(calls()).toEqual(["open a"]);
});

test("a frame that is half written is read when it is whole", async () => {
  start();
  const path = join(dataDir, "journal/r", segments()[0] ?? "");
  const frame = encodeFrame([{ sequence: 2, callId: "a", close: Buffer.from("x") }]);
  for (const byte of frame) {
    expect(calls()).toEqual([]);
    appendFileSync(path, Buffer.of(byte));
    await reader.drain();
  }
  expect(calls()).toEqual(["close a"]);
});

test("damage to any byte loses only its own frame", () => {
  const frames = [1, 2, 3].map((sequence) => encodeFrame([{ sequence, callId: "call" }]));
  const size = frames[0]?.length ?? 0;
  for (let at = size; at < 2 * size; at++) {
    const bytes = Buffer.concat(frames);
    bytes.writeUInt8(bytes.readUInt8(at) ^ 0x41, at);
    expect(decodeFrames(bytes).entries.map((entry) => entry.sequence)).toEqual([1, 3]);
  }
});

test("a journal from another container ends only after a minute without a write", async () => {
  mkdirSync(join(dataDir, "journal/r"), { recursive: true });
  writeFileSync(join(dataDir, "journal/r/owner"), "elsewhere\n1\n1");
  writeFileSync(join(dataDir, "journal/r/0000000001.log"), encodeFrame([{ sequence: 1 }]));
  await reader.drain();
  expect(readFileSync(join(dataDir, "journal/r/owner"), "utf8")).toContain("elsewhere");
  await clock.advance(Date.now() - clock.now() + 61_000);
  await reader.drain();
  expect(delivered.map((batch) => batch.ended)).toEqual([undefined, true]);
});
