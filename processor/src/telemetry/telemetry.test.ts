import { expect, test } from "@jest/globals";
import { failure } from "../canonical/failure.ts";
import { resultClassOf } from "./blame.ts";
import { expose } from "./exposition.ts";
import { METRICS } from "./metrics.ts";
import { parseTraceparent, Ration } from "./sampling.ts";
import { Tally } from "./tally.ts";

test("counts that were handed over add up, and a histogram's bounds are inclusive", async () => {
  const [worker, totals] = [new Tally(), new Tally()];
  for (const seconds of [0.001, 0.0011, 99]) {
    worker.add(METRICS.overhead, seconds);
    worker.add(METRICS.fallbacks, 1, 'a "quoted"\\name');
    totals.merge(worker.take());
  }
  totals.merge(worker.take());
  expect((await expose([totals.series])).split("\n")).toEqual(
    expect.arrayContaining([
      'sluice_fallbacks_total{model="a \\"quoted\\"\\\\name"} 3',
      'sluice_overhead_seconds_bucket{le="0.0005"} 0',
      'sluice_overhead_seconds_bucket{le="0.001"} 1',
      'sluice_overhead_seconds_bucket{le="2.5"} 2',
      'sluice_overhead_seconds_bucket{le="+Inf"} 3',
      "sluice_overhead_seconds_sum 99.0021",
      "sluice_overhead_seconds_count 3",
    ]),
  );
});

test("each gauge is combined over workers in its own way", async () => {
  const workers = [0, 1, 1].map((value) => {
    const gauges = new Tally();
    for (const metric of [METRICS.openStreams, METRICS.redisUp, METRICS.journalFull]) gauges.add(metric, value);
    return gauges.series;
  });
  expect((await expose(workers)).split("\n")).toEqual(
    expect.arrayContaining(["sluice_open_streams 2", "sluice_redis_up 0", "sluice_journal_full 1"]),
  );
});

test.each([
  { name: "a provider's 429", kind: "rate-limited", tried: ["rate-limited"], want: "provider" },
  { name: "a provider's Retry-After", kind: "rate-limited", details: { resting: true }, want: "provider" },
  { name: "our own rate limit", kind: "rate-limited", tried: ["timeout"], want: "limit" },
  { name: "a budget without Redis", kind: "rate-limited", details: { code: "budget_unavailable" }, want: "gateway" },
  { name: "a spent budget", kind: "budget-spent", want: "limit" },
  { name: "open circuits", kind: "overloaded", details: { resting: true }, want: "provider" },
  { name: "a full queue", kind: "overloaded", want: "gateway" },
  { name: "our refused key", kind: "credential-rejected", details: { status: 401 }, want: "provider" },
  { name: "a stream that is cut", kind: "cut", tried: ["cut"], want: "provider" },
  { name: "the caller's deadline", kind: "deadline", tried: ["deadline"], want: "caller" },
  { name: "a prompt that is too long", kind: "context-length", tried: ["context-length"], want: "caller" },
  { name: "a client that leaves", kind: "cancelled", want: "cancelled" },
] as const)("$name is put down to: $want", (row) => {
  const attempts = ("tried" in row ? row.tried : []).map((outcome) => ({ outcome }));
  expect(resultClassOf(failure(row.kind, "", "details" in row ? row.details : {}), attempts)).toBe(row.want);
});

const [TRACE, SPAN] = ["ab".repeat(16), "cd".repeat(8)];

test.each([
  { name: "sampled", header: `00-${TRACE}-${SPAN}-03`, want: true },
  { name: "not sampled", header: `00-${TRACE}-${SPAN}-02`, want: false },
  { name: "of a later version", header: `01-${TRACE}-${SPAN}-01-more`, want: true },
  { name: "too long for its version", header: `00-${TRACE}-${SPAN}-01-more`, want: undefined },
  { name: "of the forbidden version", header: `ff-${TRACE}-${SPAN}-01`, want: undefined },
  { name: "with a zero trace id", header: `00-${"0".repeat(32)}-${SPAN}-01`, want: undefined },
  { name: "with a zero span id", header: `00-${TRACE}-${"0".repeat(16)}-01`, want: undefined },
  { name: "empty", header: "", want: undefined },
])("reads a traceparent that is $name", ({ header, want }) => {
  expect(parseTraceparent(header)?.sampled).toBe(want);
});

test("a ration is renewed each second", () => {
  let nowMs = 0;
  const ration = new Ration({ monotonic: () => nowMs });
  const taken = [0, 10, 999, 1000].map((atMs) => {
    nowMs = atMs;
    return ration.take(2);
  });
  expect(taken).toEqual([true, true, false, true]);
});
