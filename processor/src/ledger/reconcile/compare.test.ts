import { expect, test } from "@jest/globals";
import { tempDir } from "../../../../test/support/processes.ts";
import { systemClock } from "../../base/clock.ts";
import { parseUsd } from "../../base/money.ts";
import { silentLog } from "../../telemetry/log.ts";
import { aCall, anAttempt } from "../../usage/calls.test-support.ts";
import type { AttemptRecord } from "../../usage/record.ts";
import { openBooks } from "../books.ts";
import { aWorker } from "../contract.test-support.ts";
import { ingest } from "../ingest.ts";
import type { Bill, Quantities } from "./bill.ts";
import { reconcile } from "./compare.ts";

const usd = (text: string) => parseUsd(text) ?? 0n;
const tokens = { input: 2000n, output: 300n };
const bill = (path: string, ...lines: [day: number, model: string, quantities: Quantities][]): Bill => ({
  path,
  lines: lines.map(([day, model, quantities]) => ({ atMs: Date.UTC(2026, 2, day), model, quantities })),
});

/** The ledger has one call on 15 March: 2,000 tokens in and 300 out, for $1. */
async function causes(bills: Bill[], attempt: Partial<AttemptRecord> = {}) {
  const books = await openBooks({ dataDir: tempDir(), clock: systemClock, log: silentLog });
  const elsewhere = aCall({ attempts: [anAttempt({ provider: "other" })] });
  await ingest(books, [aWorker().close(aCall({ attempts: [anAttempt({ cost: usd("1"), ...attempt })] }), elsewhere)]);
  const rows = await reconcile(books, bills, ["oa"], 0.02).finally(() => books.sql.close());
  return rows.map((row) => `${row.model}: ${row.cause ?? "agrees"}`);
}

test.each([
  {
    name: "line items of a dated model, within 2%",
    bills: [
      bill(
        "a",
        [15, "gpt-5-2025-08-07, input", { cost: usd("0.6001") }],
        [15, "gpt-5-2025-08-07, output", { cost: usd("0.42") }],
      ),
    ],
    want: ["gpt-5: agrees"],
  },
  {
    name: "a display name, rounded to cents",
    bills: [bill("a", [15, "Claude Haiku 3.5", { cost: usd("0.02") }])],
    attempt: { model: "claude-3-5-haiku-20241022", cost: usd("0.016") },
    want: ["claude-3-5-haiku-20241022: agrees"],
  },
  {
    name: "a cost alone, just over 2%",
    bills: [bill("a", [15, "", { cost: usd("1.0205") }])],
    want: ["all: price or volume: add the usage export to tell which"],
  },
  {
    name: "a discount",
    bills: [bill("a", [15, "gpt-5", { cost: usd("0.9") }]), bill("b", [15, "gpt-5", tokens])],
    want: ["gpt-5: the tokens agree, so the price differs: check the target's price for a discount or tier"],
  },
  {
    name: "a key that is also used directly",
    bills: [bill("a", [15, "gpt-5", { ...tokens, input: 5000n, requests: 3n }], [15, "o3", tokens])],
    want: [
      "gpt-5: the provider counts 3000 more input tokens; 2 request(s) did not pass through the gateway",
      "o3: not in the ledger: used outside the gateway, or not a model call",
    ],
  },
  {
    name: "an estimate",
    bills: [bill("a", [15, "gpt-5", { ...tokens, output: 250n }])],
    attempt: { estimated: true },
    want: [
      "gpt-5: the provider counts 50 fewer output tokens; $1 in the ledger is estimated, from calls that were cut short",
    ],
  },
  {
    name: "an unknown price",
    bills: [bill("a", [15, "gpt-5", { cost: usd("1") }])],
    attempt: { cost: undefined },
    want: ["gpt-5: 1 attempt(s) have no price in the ledger"],
  },
  {
    name: "a call across midnight",
    bills: [bill("a", [15, "", { cost: 0n }], [16, "", { cost: usd("1") }])],
    want: ["16", "15"].map(
      (day) => `all: it cancels out with 2026-03-${day}: calls across midnight, or an export in another time zone`,
    ),
  },
  {
    name: "another account",
    bills: [bill("a", [14, "gpt-5", { cost: 0n }], [16, "gpt-5", { cost: 0n }])],
    want: ["gpt-5: not in the export: another account's, or not yet billed"],
  },
  { name: "days that the export does not cover", bills: [bill("a", [16, "gpt-5", { cost: 0n }])], want: [] },
])("explains $name", async ({ bills, attempt, want }) => {
  expect(await causes(bills, attempt)).toEqual(want);
});

test("refuses two exports of the same days", async () => {
  const twice = ["a.csv", "a (1).csv"].map((path) => bill(path, [15, "gpt-5", tokens]));
  await expect(causes(twice)).rejects.toThrow("a.csv and a (1).csv both cover 2026-03-15");
});
