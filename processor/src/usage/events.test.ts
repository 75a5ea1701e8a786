import { fromBinary, fromJson, toBinary, toJson } from "@bufbuild/protobuf";
import { expect, test } from "@jest/globals";
import * as fc from "fast-check";
import type { Usage } from "../canonical/usage.ts";
import { UsageEventSchema } from "../gen/sluice/usage/v1/usage_pb.ts";
import { aCall, anAttempt } from "./calls.test-support.ts";
import { usageEvent } from "./events.ts";
import type { AttemptRecord, CallRecord } from "./record.ts";

const counts = { input: 1, cacheRead: 2, cacheWrite: 3, cacheWriteHour: 4, output: 2 ** 40, reasoning: 0 };
const usage: Required<Usage> = {
  ...counts,
  inputAudio: 0,
  outputAudio: 8,
  uses: { webSearch: 1, fileSearch: 2, image: 3, audioSecond: 4.5, character: 5, rerank: 6 },
  serviceTier: "flex",
  passes: [{ model: "small", usage: counts }],
};
const attempt: Required<AttemptRecord> = {
  provider: "oa",
  model: "gpt-5",
  region: "eu",
  role: "hedge",
  outcome: "cut",
  status: 200,
  providerRequestId: "req_1",
  usage,
  estimated: false,
  cost: 2n ** 70n,
  priceVersion: "v1",
  held: 0n,
  promptCacheSaved: -3n,
  sentAfterMs: 0.25,
  firstOutputMs: 80,
  durationMs: 900,
} as const;
/** A field that is added to the record belongs here too, which shows whether the proto has it. */
const everything: Required<CallRecord> = {
  id: "1",
  startedAtMs: 1773576000000,
  costCenter: "cc",
  session: "",
  priority: "batch",
  scopes: { team: "t", app: "a", key: "k", environment: "prod", tenant: "né🙂", user: "u" },
  purpose: "probe",
  parentId: "0",
  operation: "generate",
  dialect: "chat",
  streamed: true,
  model: "m",
  alias: "m*",
  downgradedTo: "cheap",
  configVersion: "7",
  dataClass: "public",
  promptHash: "ab",
  tags: ["a", "b=c"],
  needs: { inputTokens: 5, maxOutputTokens: 6, capabilities: ["tools"] },
  prompt: { name: "greet", version: "3" },
  policyActions: [{ hook: "pii", action: "mask", findings: ["email"] }],
  cache: "semantic",
  cacheScore: 0.97,
  cacheSaved: 12n,
  servedBy: "oa/gpt-5",
  status: 502,
  failure: "cut",
  dropped: [{ target: "x/y", reason: "circuit open" }],
  attempts: [attempt],
  timings: { totalMs: 901, firstOutputMs: 81, providerMs: 900, waitedMs: 0 },
} as const;

test("every field survives, also by way of the protobuf library", () => {
  const bytes = usageEvent.encode(everything);
  expect(usageEvent.decode(bytes)).toEqual(everything);
  const json = toJson(UsageEventSchema, fromBinary(UsageEventSchema, bytes));
  expect(json).toMatchObject({ scopes: { tenant: "né🙂" }, attempts: [{ costPicoUsd: "1180591620717411303424" }] });
  expect(usageEvent.decode(toBinary(UsageEventSchema, fromJson(UsageEventSchema, json)))).toEqual(everything);
});

test("text and numbers of any length are read back as the library reads them", () => {
  const text = fc.tuple(fc.string({ unit: "grapheme" }), fc.constantFrom(0, 120, 16_380)).map(([s, n]) => s.padEnd(n));
  const property = fc.property(text, fc.maxSafeNat(), (model, startedAtMs) => {
    const call = aCall({ id: "1", model, startedAtMs, attempts: [anAttempt({ model })] });
    const bytes = usageEvent.encode(call);
    expect(usageEvent.decode(bytes)).toEqual(call);
    const message = fromBinary(UsageEventSchema, bytes);
    expect([message.attempts[0]?.model, message.startedAtMs]).toEqual([model, BigInt(startedAtMs)]);
  });
  return fc.assert(property, { seed: 1, numRuns: 200 });
});

test("fields from a later release are passed over, and a cut message is refused", () => {
  const call = aCall({ attempts: [] });
  const bytes = usageEvent.encode(call);
  const later = Buffer.from("c03e05" + "ca3e026869" + "d13e0000000000000000" + "dd3e00000000", "hex");
  expect(usageEvent.decode(Buffer.concat([later, bytes]))).toEqual(call);
  expect(() => usageEvent.decode(bytes.subarray(0, -1))).toThrow("runs past the end");
});
