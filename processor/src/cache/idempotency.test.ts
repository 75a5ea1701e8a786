import { expect, test } from "@jest/globals";
import { VirtualClock } from "../../../test/support/virtual-clock.ts";
import { configSchema } from "../config/schema.ts";
import { silentLog } from "../telemetry/log.ts";
import { IdempotencyKey } from "./idempotency.ts";
import { MemoryStore } from "./memory-store.ts";
import { Shelf } from "./shelf.ts";

const MINUTE = 60_000;
const reply = { status: 200, headers: { "content-type": "audio/mpeg" }, body: Buffer.from([0, 255, 128]) };
const NOT_KEPT = { status: 409, code: "idempotency_answer_not_kept", message: expect.stringContaining("first") };

function setUp(idempotency = {}) {
  const clock = new VirtualClock();
  const store = new MemoryStore(clock);
  const shelf = new Shelf({ store, secret: "", clock, log: silentLog });
  const settings = configSchema.parse({ version: 1, idempotency });
  const use = (callId: string, key = "k") =>
    new IdempotencyKey(shelf, settings, { key, callId, scopes: { team: "t", app: "a" }, fingerprint: "f" });
  return { clock, store, use };
}

test.each([
  { dataClass: "internal", kept: reply, minutes: 1439, want: { firstCallId: "first", reply } },
  { dataClass: "internal", kept: undefined, minutes: 0, want: NOT_KEPT },
  { dataClass: "confidential", kept: reply, minutes: 4, want: { reply } },
  { dataClass: "confidential", kept: reply, minutes: 6, want: NOT_KEPT },
  { dataClass: "restricted", kept: reply, minutes: 0, want: NOT_KEPT },
])("$minutes minutes after a $dataClass call, a repeat does not run", async ({ dataClass, kept, minutes, want }) => {
  const { clock, store, use } = setUp();
  store.close();
  const first = use("first");
  await first.claim();
  first.keep(kept, dataClass);
  first.release();
  await clock.advance(minutes * MINUTE);
  expect(await use("second").claim()).toMatchObject(want);
  await clock.advance(1440 * MINUTE);
  expect(await use("third").claim()).toBeUndefined();
});

test.each([
  ["proceed", undefined],
  ["refuse", 503],
])("with the store down and %s", async (whileRedisIsDown, status) => {
  const { store, use } = setUp({ whileRedisIsDown });
  store.claim = () => Promise.reject(new Error("down"));
  expect((await use("first").claim())?.status).toBe(status);
});

test("a key of over 255 characters is refused by name", async () => {
  expect(await setUp().use("first", "k".repeat(256)).claim()).toMatchObject({ status: 400, param: "Idempotency-Key" });
});
